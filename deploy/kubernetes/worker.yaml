# The archive, the reports' cache and the weekly reports. It is the only copy of past events: back it up.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: archive
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 50Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  strategy: {type: Recreate}  # the volume is on one node at a time
  selector:
    matchLabels: {app.kubernetes.io/component: worker}
  template:
    metadata:
      labels: {app.kubernetes.io/component: worker}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      terminationGracePeriodSeconds: 30
      containers:
        # It has no port to probe. The alerts on the archive's lag and the reports' age watch it.
        - name: worker
          image: armwise
          args: [worker]
          envFrom:
            - configMapRef: {name: armwise-settings}
            - secretRef: {name: armwise-notify, optional: true}  # for ARMWISE_NOTIFY
          env:
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef: {name: armwise-passwords, key: REDIS_PASSWORD}
            - name: ARMWISE_REDIS_URL
              value: $(REDIS_SCHEME)://:$(REDIS_PASSWORD)@$(REDIS_ADDRESS)
          resources:
            requests: {cpu: 500m, memory: 1536Mi, ephemeral-storage: 2Gi}
            limits: {cpu: "2", memory: 3Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: archive, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: archive
          persistentVolumeClaim: {claimName: archive}
        - name: tmp
          emptyDir: {sizeLimit: 20Gi}  # on disk: large queries spill here
