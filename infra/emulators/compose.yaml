# The emulators on fixed ports of 127.0.0.1. Their data goes with `docker compose down --volumes`.
#
#   export AWS_ENDPOINT_URL=http://127.0.0.1:9000 AWS_REGION=us-east-1
#   export AWS_ACCESS_KEY_ID=lakesink AWS_SECRET_ACCESS_KEY=minio-emulator-secret
#   export AZURE_STORAGE_CONNECTION_STRING=UseDevelopmentStorage=true
#
# MinIO starts with a bucket named lake. For Azurite, run `az storage container create --name lake`.
name: lakesink

services:
  azurite:
    image: mcr.microsoft.com/azure-storage/azurite:3.35.0
    command: azurite-blob --blobHost 0.0.0.0 --inMemoryPersistence --skipApiVersionCheck --disableTelemetry
    ports: ["127.0.0.1:10000:10000"]

  minio:
    image: quay.io/minio/minio:RELEASE.2025-09-07T16-13-09Z
    entrypoint: ["sh", "-c", "mkdir -p /data/lake && exec minio server /data"]
    environment:
      MINIO_ROOT_USER: lakesink
      MINIO_ROOT_PASSWORD: minio-emulator-secret
      MINIO_UPDATE: "off"
      MINIO_BROWSER: "off"
    ports: ["127.0.0.1:9000:9000"]

  redis:
    image: redis:7.4-alpine
    ports: ["127.0.0.1:6379:6379"]

  postgres:
    image: postgres:17-alpine
    command: postgres -c wal_level=logical
    environment:
      POSTGRES_PASSWORD: postgres-emulator-secret
    ports: ["127.0.0.1:5432:5432"]
