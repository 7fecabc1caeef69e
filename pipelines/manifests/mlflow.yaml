# An MLflow server for the pods of one namespace, at http://amber-mlflow:5000. It asks for no password.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: amber-mlflow
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 20Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: amber-mlflow
spec:
  strategy: {type: Recreate}  # two servers must not share the SQLite file
  selector:
    matchLabels: {app: amber-mlflow}
  template:
    metadata:
      labels: {app: amber-mlflow}
    spec:
      securityContext: {fsGroup: 1000}
      containers:
        - name: mlflow
          image: AMBER_IMAGE
          command: [mlflow, server]
          args:
            - --host=0.0.0.0
            - --port=5000
            - --workers=1
            - --backend-store-uri=sqlite:////data/mlflow.db
            - --artifacts-destination=/data/artifacts
            - --allowed-hosts=amber-mlflow:5000,localhost:*,127.0.0.1:*
          env:
            - {name: MLFLOW_DISABLE_TELEMETRY, value: "true"}
            - {name: MLFLOW_SERVER_ENABLE_JOB_EXECUTION, value: "false"}
          readinessProbe:
            httpGet: {path: /health, port: 5000}
          resources:
            requests: {cpu: 250m, memory: 1Gi}
          volumeMounts:
            - {name: data, mountPath: /data}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: amber-mlflow}
---
apiVersion: v1
kind: Service
metadata:
  name: amber-mlflow
spec:
  selector: {app: amber-mlflow}
  ports:
    - port: 5000
