global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yaml]

scrape_configs:
  # The alert rules and the dashboard look for this job name.
  - job_name: pilotfish
    static_configs:
      - targets: ["pilotfish:6080"]
