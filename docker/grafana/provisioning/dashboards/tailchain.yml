apiVersion: 1

providers:
  - name: tailchain
    folder: Tailchain
    type: file
    options:
      path: /etc/tailchain/dashboards
