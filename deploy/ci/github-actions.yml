# For .github/workflows/. In the repository's settings, set:
#   the variable TRACEDEPOT_URL      your server
#   the variable TRACEDEPOT_DEB_URL  where you keep the package that you built of tracedepot
#   the secret TRACEDEPOT_TOKEN      a token with the scope upload
name: tests
on: [push, pull_request]
permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    container: debian:12 # which the package is built for
    timeout-minutes: 30 # more than --timeout and an upload
    steps:
      - name: Install
        env:
          DEB_URL: ${{ vars.TRACEDEPOT_DEB_URL }}
        run: |
          apt-get update
          apt-get install --yes build-essential ca-certificates curl git
          curl --fail --location --output /tmp/tracedepot.deb "$DEB_URL"
          apt-get install --yes /tmp/tracedepot.deb
      - uses: actions/checkout@v4
      - name: Build
        run: make CFLAGS='-O2 -g' my_test
      - name: Test
        env:
          TRACEDEPOT_PUSH: ${{ vars.TRACEDEPOT_URL }}
          TRACEDEPOT_TOKEN: ${{ secrets.TRACEDEPOT_TOKEN }}
        run: tracedepot record --on-failure --keep-passing 5% --timeout 10m -- ./my_test
      # A fork's pull request gets no secret, and the server may be away.
      - name: Keep traces that were not uploaded
        if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: traces
          path: trace-*
          if-no-files-found: ignore
