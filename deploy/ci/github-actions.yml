# For .github/workflows/, with github-action/action.yml in .github/actions/tracedepot/.
# In the repository's settings, set:
#   the variable TRACEDEPOT_URL  your server
#   the secret TRACEDEPOT_TOKEN  a token with the scope upload
name: tests
on: [push, pull_request]
permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - name: Build
        run: cmake -B build -DCMAKE_BUILD_TYPE=Debug && cmake --build build
      - uses: ./.github/actions/tracedepot
        with:
          server: ${{ vars.TRACEDEPOT_URL }}
          token: ${{ secrets.TRACEDEPOT_TOKEN }}
          run: tracedepot-ci ctest --test-dir build --output-on-failure
