version: "2"
linters:
  default: standard
  enable: [errorlint, misspell, revive, unconvert, unparam, usetesting]
  settings:
    misspell: {locale: US}
    revive:
      rules:
        - name: exported
          arguments: [disableStutteringCheck]
        - name: package-comments
        - name: var-naming
        - name: indent-error-flow
        - name: unused-parameter
    staticcheck:
      dot-import-whitelist:
        - github.com/coppice-ml/coppice/internal/testkit
        - github.com/mmcloughlin/avo/build
        - github.com/mmcloughlin/avo/operand
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, golines]
  settings:
    golines: {max-len: 150, reformat-tags: false}
