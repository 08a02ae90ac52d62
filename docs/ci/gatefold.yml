# Copy to .github/workflows/gatefold.yml, and make `verify` a required check.
name: Gatefold

on:
  pull_request:

permissions:
  contents: read

jobs:
  verify:
    runs-on: ubuntu-latest
    steps:
      # Before the checkout, so that no file of the branch has a say in the build.
      # Set the two repository variables to where you get Gatefold, and to the commit that you use.
      - name: Install Gatefold
        env:
          SOURCE: ${{ vars.GATEFOLD_GIT_URL }}
          REVISION: ${{ vars.GATEFOLD_GIT_REV }}
        run: cargo install --locked --git "$SOURCE" --rev "$REVISION" gatefold

      - uses: actions/checkout@v7
        with:
          fetch-depth: 0
          persist-credentials: false

      - name: Verify the branch under the base's rules
        env:
          BASE: origin/${{ github.base_ref }}
        run: gatefold verify --base "$BASE" --format github
