# Scrapes boards whose plan or site file has listen = ":9464" under [live].
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: edgesoak
    static_configs:
      - targets:
          - unit1.example:9464
          - unit2.example:9464
