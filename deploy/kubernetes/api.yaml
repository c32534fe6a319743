apiVersion: apps/v1
kind: Deployment
metadata:
  name: bipnet-api
spec:
  selector:
    matchLabels: {app: bipnet-api}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  template:
    metadata:
      labels: {app: bipnet-api}
    spec:
      # Kubernetes would add variables named BIPNET_*, which bipnet takes for misspelt settings.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 20
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: bipnet-api}
      containers:
        - name: api
          image: bipnet-serve
          args: [serve]
          env:
            - name: BIPNET_API_KEY
              valueFrom:
                secretKeyRef: {name: bipnet, key: api-key}
            - name: BIPNET_ADMIN_KEY
              valueFrom:
                secretKeyRef: {name: bipnet, key: admin-key}
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef: {name: bipnet, key: redis-password}
            - name: BIPNET_REDIS_URL
              value: redis://:$(REDIS_PASSWORD)@bipnet-redis:6379/0
          ports:
            - {name: http, containerPort: 8000}
          startupProbe:
            httpGet: {path: /health/live, port: http}
            periodSeconds: 2
            failureThreshold: 90
          readinessProbe:
            httpGet: {path: /health/ready, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /health/live, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          lifecycle:
            preStop: # requests keep coming until the Service has heard that this pod is leaving
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: models, mountPath: /app/artifacts, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: models
          persistentVolumeClaim: {claimName: bipnet-models}
        - name: tmp
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: bipnet-api
spec:
  selector: {app: bipnet-api}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: bipnet-api
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: bipnet-api}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: bipnet-api
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: bipnet-api}
