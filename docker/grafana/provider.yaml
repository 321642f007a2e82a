apiVersion: 1
providers:
  - name: Pilotfish
    type: file
    options:
      path: /etc/dashboards
