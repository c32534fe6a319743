apiVersion: batch/v1
kind: CronJob
metadata:
  name: bipnet-retraining
spec:
  schedule: 0 2 * * *
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      activeDeadlineSeconds: 82800 # one that hangs must not block the next night's
      backoffLimit: 3
      # An interrupted training resumes in the next pod. Bad input or a refusal would only happen again.
      podFailurePolicy:
        rules:
          - action: FailJob
            onExitCodes: {operator: In, values: [1, 2, 3, 4]}
      template:
        spec:
          restartPolicy: Never
          enableServiceLinks: false
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
            fsGroup: 10001
            fsGroupChangePolicy: OnRootMismatch
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: export
              image: bipnet-train
              args: [export, /data/events.csv, --items, /data/items.csv]
              env:
                - {name: OMP_NUM_THREADS, value: "2"} # PyTorch would count the node's cores
              resources:
                requests: {cpu: "2", memory: 4Gi}
                limits: {memory: 12Gi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: models, mountPath: /app/artifacts}
                - {name: data, mountPath: /data, readOnly: true}
                - {name: tmp, mountPath: /tmp}
          volumes:
            - name: models
              persistentVolumeClaim: {claimName: bipnet-models}
            - name: data
              persistentVolumeClaim: {claimName: bipnet-data}
            - name: tmp
              emptyDir: {}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: bipnet-models
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 30Gi}
---
# The shop's own job writes events.csv and items.csv here.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: bipnet-data
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 20Gi}
