apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: bipnet-redis
spec:
  serviceName: bipnet-redis
  replicas: 1
  selector:
    matchLabels: {app: bipnet-redis}
  template:
    metadata:
      labels: {app: bipnet-redis}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        fsGroup: 999
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: redis
          image: redis:7.4-alpine
          args: [redis-server, /etc/redis/redis.conf, --dir, /data, --requirepass, $(REDISCLI_AUTH)]
          env:
            - name: REDISCLI_AUTH
              valueFrom:
                secretKeyRef: {name: bipnet, key: redis-password}
          ports:
            - {name: redis, containerPort: 6379}
          readinessProbe:
            exec: {command: [sh, -c, redis-cli ping | grep -q PONG]}
            periodSeconds: 5
          livenessProbe:
            tcpSocket: {port: redis}
            periodSeconds: 10
          resources:
            requests: {cpu: 100m, memory: 1Gi}
            limits: {memory: 2Gi} # twice `maxmemory`, for rewriting the append-only file
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: settings, mountPath: /etc/redis}
      volumes:
        - name: settings
          configMap: {name: bipnet-redis}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 5Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: bipnet-redis
spec:
  clusterIP: None
  selector: {app: bipnet-redis}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: bipnet-redis
spec:
  podSelector:
    matchLabels: {app: bipnet-redis}
  ingress:
    - from:
        - podSelector:
            matchLabels: {app: bipnet-api}
