apiVersion: 1

datasources:
  - name: Prometheus
    uid: tailchain-prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    isDefault: true
    jsonData:
      timeInterval: 15s
      manageAlerts: true # lists the rules, and which are firing, under Alerting
      alertmanagerUid: tailchain-alertmanager

  - name: Alertmanager
    uid: tailchain-alertmanager
    type: alertmanager
    access: proxy
    url: http://alertmanager:9093
    jsonData:
      implementation: prometheus
