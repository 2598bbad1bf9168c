import { app } from '@azure/functions';
import { eventHubTrigger } from 'lakesink/azure-functions';
import { ARRIVALS, type Arrival, arrivalsOutput, FOLDER_RENAMED } from './arrival.ts';
import { deadLetters, readings } from './lake.ts';
import { landFile } from './land-file.ts';
import { queueFolder } from './queue-folder.ts';
import { tidy } from './tidy.ts';

app.eventHub(
  'landEvents',
  eventHubTrigger(readings, {
    connection: 'EventHub',
    eventHubName: '%EVENT_HUB_NAME%',
    consumerGroup: 'lakesink',
    deadLetter: { to: deadLetters },
  }),
);

// Event Grid reports each new blob through this queue. The host's own blob trigger would load the whole file into
// memory, and on Flex Consumption it needs a webhook with a key.
app.storageQueue('landFile', {
  ...ARRIVALS,
  extraOutputs: [arrivalsOutput],
  handler: (event: Arrival, context) =>
    event.eventType === FOLDER_RENAMED ? queueFolder(event, context) : landFile(event, context),
});

app.timer('tidy', { schedule: '0 30 0 * * *', handler: tidy });
