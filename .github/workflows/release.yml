# Publishes the image and the packs when a tag such as v1.2.3 is pushed; see CONTRIBUTING.md.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  ci:
    uses: ./.github/workflows/ci.yml

  publish:
    needs: ci
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: write
      packages: write
    env:
      IMAGE: ${{ vars.IMAGE_REPOSITORY }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Check the tag and the settings
        run: |
          if [[ $GITHUB_REF_NAME != "v$(make -s version)" ]]; then
            echo "::error::The tag is $GITHUB_REF_NAME, but collector/manifest.yaml has version $(make -s version)."
            exit 1
          fi
          if [[ $IMAGE != */* ]]; then
            echo "::error::Set the repository variable IMAGE_REPOSITORY to the image's name, as HOST/OWNER/otelcol-adaptive."
            exit 1
          fi
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26"
          check-latest: true
          cache: false
      - run: make release
      - name: Publish the image
        env:
          REGISTRY_USER: ${{ vars.REGISTRY_USER || github.actor }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD || github.token }}
        run: |
          skopeo login --username "$REGISTRY_USER" --password-stdin "${IMAGE%%/*}" <<<"$REGISTRY_PASSWORD"
          skopeo copy --all --preserve-digests oci:dist/image "docker://$IMAGE:${GITHUB_REF_NAME#v}"
      - name: Publish the packs
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh release create "$GITHUB_REF_NAME" dist/*.tar.gz dist/SHA256SUMS --verify-tag \
            --notes "The image is \`$IMAGE:${GITHUB_REF_NAME#v}\`. CHANGELOG.md, in each pack, lists the changes."
