# For .gitlab-ci.yml. The image needs bash and curl. In the project's CI/CD variables, set:
#   TRACEDEPOT_URL    your server
#   TRACEDEPOT_TOKEN  a token with the scope upload; mask it
# Where they are withheld, as in a fork's pipeline, the tests simply run.
.tracedepot:
  before_script:
    - |
      export TRACEDEPOT_SERVER="${TRACEDEPOT_URL:-}" TRACEDEPOT_FALLBACK_DIR="$CI_PROJECT_DIR/_traces"
      tracedepot_home=$(mktemp -d)
      if [ -n "$TRACEDEPOT_SERVER" ] &&
        echo "${TRACEDEPOT_TOKEN:+Authorization: Bearer $TRACEDEPOT_TOKEN}" |
        curl -fsS --connect-timeout 10 --max-time 60 -H @- -o "$tracedepot_home/client.tar.gz" \
          "${TRACEDEPOT_SERVER%/}/v1/client" &&
        tar -xzf "$tracedepot_home/client.tar.gz" -C "$tracedepot_home"; then
        export PATH="$tracedepot_home/tracedepot-client/bin:$PATH"
      else
        echo "tracedepot: no server gave a client, so the tests are not recorded"
        printf '#!/bin/sh\nexec "$@"\n' >"$tracedepot_home/tracedepot-ci"
        chmod +x "$tracedepot_home/tracedepot-ci"
        export PATH="$tracedepot_home:$PATH"
      fi
  artifacts:
    when: on_failure
    paths: [_traces/] # only there if an upload failed

test:
  extends: .tracedepot
  image: buildpack-deps:bookworm
  script:
    - apt-get update && apt-get install --yes cmake
    - cmake -B build -DCMAKE_BUILD_TYPE=Debug && cmake --build build
    - tracedepot-ci ctest --test-dir build --output-on-failure
