# For .gitlab-ci.yml. In the project's CI/CD variables, set:
#   TRACEDEPOT_URL      your server
#   TRACEDEPOT_DEB_URL  where you keep the package that you built of tracedepot
#   TRACEDEPOT_TOKEN    a token with the scope upload; mask it
test:
  image: debian:12 # which the package is built for
  timeout: 30m # more than --timeout and an upload
  variables:
    TRACEDEPOT_PUSH: $TRACEDEPOT_URL
  before_script:
    - apt-get update
    - apt-get install --yes build-essential ca-certificates curl
    - curl --fail --location --output /tmp/tracedepot.deb "$TRACEDEPOT_DEB_URL"
    - apt-get install --yes /tmp/tracedepot.deb
  script:
    - make CFLAGS='-O2 -g' my_test
    - tracedepot record --on-failure --keep-passing 5% --timeout 10m -- ./my_test
  artifacts:
    when: on_failure
    paths: [trace-*] # only there if the upload failed
