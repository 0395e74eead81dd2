# Copy values.private.example.yaml to values.private.yaml, which Git ignores, fill it in, and run `helmfile sync`.
helmDefaults:
  wait: true

releases:
  - name: pupca
    namespace: puppet
    chart: ../chart
    values:
      - values.yaml
      - values.private.yaml
