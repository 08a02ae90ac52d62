# Copy to .github/workflows/shards.yml. It runs the agents on several machines, merges their work,
# and pushes the result as a branch for review.
name: Gatefold shards

on:
  workflow_dispatch:

permissions:
  contents: read

env:
  GIT_AUTHOR_NAME: gatefold
  GIT_AUTHOR_EMAIL: gatefold@localhost
  GIT_COMMITTER_NAME: gatefold
  GIT_COMMITTER_EMAIL: gatefold@localhost

jobs:
  shard:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3]
    env:
      SHARD: ${{ matrix.shard }}
      SHARD_COUNT: ${{ strategy.job-total }}
    steps:
      # Set the two repository variables to where you get Gatefold, and to the commit that you use.
      # Install your agent program here too, unless you use the built-in model client.
      - &install
        name: Install Gatefold
        env:
          SOURCE: ${{ vars.GATEFOLD_GIT_URL }}
          REVISION: ${{ vars.GATEFOLD_GIT_REV }}
        run: cargo install --locked --git "$SOURCE" --rev "$REVISION" gatefold

      # The agents get no token for the repository.
      - uses: actions/checkout@v7
        with:
          persist-credentials: false

      # The step ends before the job's own limit of six hours, so that its work is still saved.
      - name: Run this shard
        timeout-minutes: 300
        env:
          MODEL_API_KEY: ${{ secrets.MODEL_API_KEY }}
        run: gatefold run --shard "$SHARD/$SHARD_COUNT" --jobs 4 --max-wait 1800

      - name: Bundle the finished work
        if: always()
        run: |
          git add --all
          git commit --allow-empty --message "Run shard $SHARD of $SHARD_COUNT"
          git bundle create "$RUNNER_TEMP/shard-$SHARD.bundle" "$GITHUB_SHA..HEAD"

      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: shard-${{ matrix.shard }}
          path: ${{ runner.temp }}/shard-${{ matrix.shard }}.bundle

  merge:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - *install

      - uses: actions/checkout@v7
        with:
          fetch-depth: 0

      - uses: actions/download-artifact@v8
        with:
          pattern: shard-*
          merge-multiple: true
          path: ${{ runner.temp }}

      # A shard that conflicts gets a branch of its own, and the push comes before the check, so no work is lost.
      - name: Merge the shards
        run: |
          branch="gatefold/run-$GITHUB_RUN_ID-$GITHUB_RUN_ATTEMPT"
          for bundle in "$RUNNER_TEMP"/shard-*.bundle; do
            git fetch "$bundle" HEAD
            if ! git merge --no-edit FETCH_HEAD; then
              git merge --abort
              git push origin "FETCH_HEAD:refs/heads/$branch-$(basename "$bundle" .bundle)"
              unmerged=1
            fi
          done
          git push origin "HEAD:refs/heads/$branch"
          gatefold verify --base "$GITHUB_SHA" --format github
          test -z "${unmerged:-}"
