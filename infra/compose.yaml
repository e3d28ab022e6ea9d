# python infra/credentials.py writes infra/.env; then: docker compose -f infra/compose.yaml up --build
name: fogline

x-fogline: &fogline
  image: fogline
  build:
    context: ..
    dockerfile: infra/Dockerfile
    args:
      TORCH: ${TORCH:-cpu}
  init: true
  restart: unless-stopped

x-storage: &storage
  AWS_ACCESS_KEY_ID: ${AWS_ACCESS_KEY_ID:?run python infra/credentials.py}
  AWS_SECRET_ACCESS_KEY: ${AWS_SECRET_ACCESS_KEY:?run python infra/credentials.py}
  AWS_ENDPOINT_URL: http://storage:8333
  AWS_EC2_METADATA_DISABLED: "true"

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: fogline
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run python infra/credentials.py}
    configs:
      - source: databases
        target: /docker-entrypoint-initdb.d/databases.sql
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=fogline]
      interval: 3s
      retries: 40

  storage:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    command: [server, -dir=/data, -s3, -master.telemetry=false, -master.volumeSizeLimitMB=1024, -volume.max=0]
    environment: *storage
    ports:
      - 127.0.0.1:8333:8333
    volumes:
      - storage:/data

  bucket:
    <<: *fogline
    restart: on-failure
    command: [python, /infra/bucket.py]
    environment: *storage
    volumes:
      - ./bucket.py:/infra/bucket.py:ro
    depends_on: [storage]

  mlflow:
    <<: *fogline
    command: [mlflow, server, --host=0.0.0.0, --port=5000, --workers=1, --artifacts-destination=s3://fogline/mlflow]
    environment:
      <<: *storage
      MLFLOW_BACKEND_STORE_URI: postgresql+psycopg2://fogline:${POSTGRES_PASSWORD:?}@postgres/mlflow
      MLFLOW_SERVER_ALLOWED_HOSTS: mlflow:5000,127.0.0.1:5000,localhost:5000
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    ports:
      - 127.0.0.1:5000:5000
    depends_on:
      postgres: {condition: service_healthy}
      bucket: {condition: service_completed_successfully}

  prefect:
    <<: *fogline
    command: [prefect, server, start, --host=0.0.0.0, --port=4200]
    environment:
      PREFECT_SERVER_DATABASE_CONNECTION_URL: postgresql+asyncpg://fogline:${POSTGRES_PASSWORD:?}@postgres/prefect
      PREFECT_SERVER_UI_API_URL: http://127.0.0.1:4200/api
    ports:
      - 127.0.0.1:4200:4200
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:4200/api/health')"]
      interval: 5s
      retries: 40
    depends_on:
      postgres: {condition: service_healthy}

  worker:
    <<: *fogline
    command: [prefect, worker, start, --pool=fogline, --type=process, --limit=1]
    environment:
      <<: *storage
      PREFECT_API_URL: http://prefect:4200/api
      MLFLOW_TRACKING_URI: http://mlflow:5000
    volumes:
      - worker:/home/fogline
    depends_on:
      prefect: {condition: service_healthy}

configs:
  databases:
    content: |
      create database mlflow;
      create database prefect;

volumes:
  postgres:
  storage:
  worker:
