# A head, workers and MLflow, reachable from this machine alone. See docs/clusters.md.
name: orchestrator

x-container: &container
  image: blackbox-orchestrator
  pull_policy: never  # the head's entry builds it, once for all three
  init: true
  restart: unless-stopped

x-token: &token
  RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?set it to a long random text}

services:
  head:
    <<: *container
    build: {context: .., dockerfile: deploy/Dockerfile}
    command:
      - sh
      - -c
      - >-
        exec python -m orchestrator.execution.node --head --num-cpus=0
        --dashboard-host=0.0.0.0 --node-ip-address="$$(hostname -i)"
    environment:
      <<: *token
      MLFLOW_TRACKING_URI: http://mlflow:5000
      MLFLOW_TRACKING_USERNAME: admin
      MLFLOW_TRACKING_PASSWORD: &password ${MLFLOW_TRACKING_PASSWORD:?set it to 12 characters or more}
    ports: ["127.0.0.1:8265:8265"]
    volumes: ["campaigns:/data"]
    shm_size: 2gb
    healthcheck:
      test: [CMD, ray, health-check]
      interval: 30s
      start_period: 2m

  worker:
    <<: *container
    command: python -m orchestrator.execution.node --address=head:6379 --num-cpus=${WORKER_CPUS:-1}
    environment: *token
    depends_on:
      head: {condition: service_healthy}
    deploy: {replicas: 2}
    shm_size: 2gb

  mlflow:
    <<: *container
    command: >-
      mlflow server --app-name basic-auth --workers 1 --host 0.0.0.0
      --allowed-hosts mlflow:5000,127.0.0.1:5000,localhost:5000
      --backend-store-uri sqlite:////data/mlflow.db
    environment:
      MLFLOW_AUTH_ADMIN_PASSWORD: *password
      MLFLOW_FLASK_SERVER_SECRET_KEY: ${MLFLOW_FLASK_SERVER_SECRET_KEY:?set it to a long random text}
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    ports: ["127.0.0.1:5000:5000"]
    volumes: ["mlflow:/data"]

volumes:
  campaigns:
  mlflow:
