// A lake, an event hub, and the Function app that lands one in the other. Every service is reached by managed
// identity, and has its keys turned off.

@description('Begins the name of each resource. Lower-case letters and digits.')
@minLength(3)
@maxLength(8)
param name string = 'lakesink'

@description('A region that has Flex Consumption.')
param location string = resourceGroup().location

@description('Each partition commits its own files, so take no more than the traffic needs.')
@minValue(1)
@maxValue(32)
param partitionCount int = 4

var stem = '${name}${take(uniqueString(resourceGroup().id), 10)}'

var roles = {
  blobOwner: 'b7e6dc6d-f1e8-4753-8033-0f276bb0955b'
  blobContributor: 'ba92f5b4-2d11-453d-a403-e96b0029c9fe'
  blobReader: '2a2b9908-6ea1-4ae2-8e65-a410df84e7d1'
  queueContributor: '974c5e8b-45b9-4653-ba55-5f855dd0fb88'
  queueSender: 'c6a89b2d-59bc-44d0-9896-0f6e12d7b80a'
  tableContributor: '0a9a7e1f-b9d0-4cc4-a60d-0319b160aaa3'
  eventHubsReceiver: 'a638d3c7-ab3a-418d-83e6-5f17a39d4fde'
  metricsPublisher: '3913510d-42f4-4e42-8a64-420c390055eb'
}

var lockedDown = {
  allowSharedKeyAccess: false
  allowBlobPublicAccess: false
  minimumTlsVersion: 'TLS1_2'
  supportsHttpsTrafficOnly: true
}

// Storage

resource lake 'Microsoft.Storage/storageAccounts@2023-05-01' = {
  name: '${stem}lake'
  location: location
  kind: 'StorageV2'
  sku: { name: 'Standard_LRS' }
  properties: union(lockedDown, { isHnsEnabled: true })

  resource blobs 'blobServices' = {
    name: 'default'

    resource data 'containers' = {
      name: 'lake'
    }

    resource inbox 'containers' = {
      name: 'inbox'
    }
  }
}

// The Functions host keeps its code, checkpoints and queues in an account with no hierarchical namespace.
resource host 'Microsoft.Storage/storageAccounts@2023-05-01' = {
  name: '${stem}host'
  location: location
  kind: 'StorageV2'
  sku: { name: 'Standard_LRS' }
  properties: lockedDown

  resource blobs 'blobServices' = {
    name: 'default'

    resource code 'containers' = {
      name: 'code'
    }
  }

  resource queues 'queueServices' = {
    name: 'default'

    resource arrivals 'queues' = {
      name: 'arrivals'
    }
  }
}

// Sources

resource hubs 'Microsoft.EventHub/namespaces@2024-01-01' = {
  name: '${stem}-hubs'
  location: location
  sku: { name: 'Standard', capacity: 1 }
  properties: { disableLocalAuth: true, minimumTlsVersion: '1.2' }

  resource readings 'eventhubs' = {
    name: 'readings'
    properties: { partitionCount: partitionCount, messageRetentionInDays: 7 }

    resource group 'consumergroups' = {
      name: 'lakesink'
    }
  }
}

resource blobEvents 'Microsoft.EventGrid/systemTopics@2022-06-15' = {
  name: '${stem}-blobs'
  location: location
  identity: { type: 'SystemAssigned' }
  properties: { source: lake.id, topicType: 'Microsoft.Storage.StorageAccounts' }
}

resource arrivals 'Microsoft.EventGrid/systemTopics/eventSubscriptions@2022-06-15' = {
  parent: blobEvents
  name: 'arrivals'
  properties: {
    eventDeliverySchema: 'EventGridSchema'
    deliveryWithResourceIdentity: {
      identity: { type: 'SystemAssigned' }
      destination: {
        endpointType: 'StorageQueue'
        properties: {
          resourceId: host.id
          queueName: host::queues::arrivals.name
          queueMessageTimeToLiveInSeconds: -1
        }
      }
    }
    filter: {
      includedEventTypes: [
        'Microsoft.Storage.BlobCreated'
        'Microsoft.Storage.BlobRenamed'
        'Microsoft.Storage.DirectoryRenamed'
      ]
      subjectBeginsWith: '/blobServices/default/containers/${lake::blobs::inbox.name}/blobs/'
      // These two announce a file when it is opened, before it has any bytes.
      advancedFilters: [
        { key: 'data.api', operatorType: 'StringNotIn', values: ['CreateFile', 'SftpCreate'] }
      ]
    }
  }
  dependsOn: [sendArrivals]
}

// The app

resource identity 'Microsoft.ManagedIdentity/userAssignedIdentities@2023-01-31' = {
  name: '${stem}-app'
  location: location
}

resource logs 'Microsoft.OperationalInsights/workspaces@2023-09-01' = {
  name: '${stem}-logs'
  location: location
  properties: { sku: { name: 'PerGB2018' }, retentionInDays: 30, features: { disableLocalAuth: true } }
}

resource insights 'Microsoft.Insights/components@2020-02-02' = {
  name: '${stem}-insights'
  location: location
  kind: 'web'
  properties: { Application_Type: 'web', WorkspaceResourceId: logs.id, DisableLocalAuth: true }
}

resource plan 'Microsoft.Web/serverfarms@2023-12-01' = {
  name: '${stem}-plan'
  location: location
  kind: 'functionapp'
  sku: { name: 'FC1', tier: 'FlexConsumption' }
  properties: { reserved: true }
}

var clientId = identity.properties.clientId
var lakeHost = '${lake.name}.dfs.${environment().suffixes.storage}'

resource app 'Microsoft.Web/sites@2023-12-01' = {
  name: '${stem}-app'
  location: location
  kind: 'functionapp,linux'
  identity: { type: 'UserAssigned', userAssignedIdentities: { '${identity.id}': {} } }
  properties: {
    serverFarmId: plan.id
    httpsOnly: true
    functionAppConfig: {
      runtime: { name: 'node', version: '22' }
      scaleAndConcurrency: { instanceMemoryMB: 2048, maximumInstanceCount: 40 }
      deployment: {
        storage: {
          type: 'blobContainer'
          value: '${host.properties.primaryEndpoints.blob}${host::blobs::code.name}'
          authentication: { type: 'UserAssignedIdentity', userAssignedIdentityResourceId: identity.id }
        }
      }
    }
    siteConfig: {
      appSettings: [
        { name: 'LAKE_URL', value: 'abfss://${lake::blobs::data.name}@${lakeHost}' }
        { name: 'INBOX_URL', value: 'abfss://${lake::blobs::inbox.name}@${lakeHost}' }
        { name: 'AZURE_CLIENT_ID', value: clientId }
        { name: 'EVENT_HUB_NAME', value: hubs::readings.name }
        { name: 'EventHub__fullyQualifiedNamespace', value: split(split(hubs.properties.serviceBusEndpoint, '/')[2], ':')[0] }
        { name: 'EventHub__credential', value: 'managedidentity' }
        { name: 'EventHub__clientId', value: clientId }
        { name: 'AzureWebJobsStorage__blobServiceUri', value: host.properties.primaryEndpoints.blob }
        { name: 'AzureWebJobsStorage__queueServiceUri', value: host.properties.primaryEndpoints.queue }
        { name: 'AzureWebJobsStorage__tableServiceUri', value: host.properties.primaryEndpoints.table }
        { name: 'AzureWebJobsStorage__credential', value: 'managedidentity' }
        { name: 'AzureWebJobsStorage__clientId', value: clientId }
        { name: 'APPLICATIONINSIGHTS_CONNECTION_STRING', value: insights.properties.ConnectionString }
        { name: 'APPLICATIONINSIGHTS_AUTHENTICATION_STRING', value: 'ClientId=${clientId};Authorization=AAD' }
      ]
    }
  }
  dependsOn: [useHost]
}

// Roles

resource writeLake 'Microsoft.Authorization/roleAssignments@2022-04-01' = {
  scope: lake::blobs::data
  name: guid(lake::blobs::data.id, identity.id, roles.blobContributor)
  properties: {
    roleDefinitionId: subscriptionResourceId('Microsoft.Authorization/roleDefinitions', roles.blobContributor)
    principalId: identity.properties.principalId
    principalType: 'ServicePrincipal'
  }
}

resource readInbox 'Microsoft.Authorization/roleAssignments@2022-04-01' = {
  scope: lake::blobs::inbox
  name: guid(lake::blobs::inbox.id, identity.id, roles.blobReader)
  properties: {
    roleDefinitionId: subscriptionResourceId('Microsoft.Authorization/roleDefinitions', roles.blobReader)
    principalId: identity.properties.principalId
    principalType: 'ServicePrincipal'
  }
}

resource receiveEvents 'Microsoft.Authorization/roleAssignments@2022-04-01' = {
  scope: hubs::readings
  name: guid(hubs::readings.id, identity.id, roles.eventHubsReceiver)
  properties: {
    roleDefinitionId: subscriptionResourceId('Microsoft.Authorization/roleDefinitions', roles.eventHubsReceiver)
    principalId: identity.properties.principalId
    principalType: 'ServicePrincipal'
  }
}

resource useHost 'Microsoft.Authorization/roleAssignments@2022-04-01' = [
  for role in [roles.blobOwner, roles.queueContributor, roles.tableContributor]: {
    scope: host
    name: guid(host.id, identity.id, role)
    properties: {
      roleDefinitionId: subscriptionResourceId('Microsoft.Authorization/roleDefinitions', role)
      principalId: identity.properties.principalId
      principalType: 'ServicePrincipal'
    }
  }
]

resource publishLogs 'Microsoft.Authorization/roleAssignments@2022-04-01' = {
  scope: insights
  name: guid(insights.id, identity.id, roles.metricsPublisher)
  properties: {
    roleDefinitionId: subscriptionResourceId('Microsoft.Authorization/roleDefinitions', roles.metricsPublisher)
    principalId: identity.properties.principalId
    principalType: 'ServicePrincipal'
  }
}

resource sendArrivals 'Microsoft.Authorization/roleAssignments@2022-04-01' = {
  scope: host
  name: guid(host.id, blobEvents.id, roles.queueSender)
  properties: {
    roleDefinitionId: subscriptionResourceId('Microsoft.Authorization/roleDefinitions', roles.queueSender)
    principalId: blobEvents.identity.principalId
    principalType: 'ServicePrincipal'
  }
}

output appName string = app.name
output eventHubsNamespace string = hubs.name
output lakeAccount string = lake.name
