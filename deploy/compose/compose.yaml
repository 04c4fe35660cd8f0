# A cluster on one host. In this folder:
#
#   (umask 077; printf '%s\n' POSTGRES_PASSWORD=$(openssl rand -hex 24) S3_SECRET=$(openssl rand -hex 24) > .env)
#   docker compose run --rm --build api token create --name owner --scope admin
#   docker compose up --detach
name: tracedepot

x-environment: &environment
  TRACEDEPOT_CATALOG: postgresql://tracedepot@postgres/tracedepot
  PGPASSWORD: &password ${POSTGRES_PASSWORD:?set it in .env, as the top of compose.yaml shows}
  # Only the balancer reaches the daemons.
  TRACEDEPOT_BEHIND_TLS_PROXY: "true"
  TRACEDEPOT_BLOBS: s3://traces
  AWS_ENDPOINT_URL: http://s3:8333
  AWS_ACCESS_KEY_ID: &key tracedepot
  AWS_SECRET_ACCESS_KEY: &secret ${S3_SECRET:?set it in .env, as the top of compose.yaml shows}

# Each replica gets a volume of its own from the image, for its spool and its cache.
x-daemon: &daemon
  build:
    context: ../..
    dockerfile: deploy/Dockerfile
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  networks: [inside]
  depends_on:
    postgres: {condition: service_healthy}
    s3: {condition: service_healthy}

services:
  balancer:
    image: nginx:stable
    restart: unless-stopped
    # It speaks plain HTTP. Put TLS in front of it before you publish it on another address.
    ports: ["${PUBLISH:-127.0.0.1:8734}:8734"]
    networks: [inside, outside]
    volumes:
      - ./balancer.conf:/etc/nginx/conf.d/default.conf:ro
      - ../nginx/tracedepot-proxy.conf:/etc/nginx/snippets/tracedepot-proxy.conf:ro
    depends_on: [api]

  api:
    <<: *daemon
    environment:
      <<: *environment
      TRACEDEPOT_ROLE: api
    deploy: {replicas: 2}

  indexer:
    <<: *daemon
    environment:
      <<: *environment
      TRACEDEPOT_ROLE: indexer
    deploy: {replicas: 2}

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: tracedepot
      POSTGRES_PASSWORD: *password
    networks: [inside]
    volumes: ["catalog:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, since the server that sets up the database answers on the socket only.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=tracedepot]
      interval: 2s
      retries: 30

  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    # Only the S3 port asks for a key, so the other parts stay on the container's loopback.
    command:
      - server
      - -dir=/data
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -master.telemetry=false
      - -master.volumePreallocate=false
      - -master.volumeSizeLimitMB=1024
      - -volume.max=0
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port.iceberg=0
    environment:
      AWS_ACCESS_KEY_ID: *key
      AWS_SECRET_ACCESS_KEY: *secret
    networks: [inside]
    volumes: ["blobs:/data"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
      interval: 2s
      retries: 30

networks:
  inside: {internal: true}
  outside: {}

volumes:
  catalog: {}
  blobs: {}
