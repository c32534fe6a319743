# For a scrape job named bipnet. See docs/deployment.md.
groups:
  - name: bipnet
    rules:
      - alert: BipnetDown
        expr: up{job="bipnet"} == 0 or absent(up{job="bipnet"})
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "A server cannot be scraped. Check that it runs, and that Prometheus sends the API key."}
      - alert: BipnetErrors
        expr: >
          sum by (job) (rate(bipnet_request_seconds_count{status=~"5.."}[5m]))
          / sum by (job) (rate(bipnet_request_seconds_count[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Over 1% of calls fail. The servers' logs say why."}
      - alert: BipnetStoreDown
        expr: bipnet_store_up == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "A server cannot reach its store, so it may recommend what has sold out."}
      - alert: BipnetOverloaded
        expr: sum by (job) (rate(bipnet_shed_requests_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Requests are being refused. Add workers or replicas."}
      - alert: BipnetSlow
        expr: >
          histogram_quantile(0.99,
            sum by (job, le) (rate(bipnet_request_seconds_bucket{route="POST /recommend"}[5m]))) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Over 1% of recommendations take more than 100 ms. Add workers or replicas."}
      - alert: BipnetModelStale
        expr: max by (job) (bipnet_model_age_seconds) > 3 * 86400
        labels: {severity: warning}
        annotations: {summary: "The model is over three days old. Check the retraining job and its exit code."}
      - alert: BipnetModelNotLoading
        expr: increase(bipnet_model_load_failures_total[2m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "A server cannot load the live version, and serves an earlier one."}
      - alert: BipnetVersionsDiffer
        expr: count by (job) (sum by (job, version) (bipnet_model_workers) > 0) > 1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Servers answer from different versions. Check that they share the models folder."}
      - alert: BipnetUnknownItems
        expr: >
          sum by (job) (rate(bipnet_unknown_items_total[15m]))
          / sum by (job) (rate(bipnet_session_items_total[15m])) > 0.2
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "Over a fifth of the items sent are unknown. The IDs may differ from the log's."}
