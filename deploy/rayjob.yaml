# One campaign on a Ray cluster of its own, for KubeRay 1.6 or newer. See docs/clusters.md.
# The journal is on the volume, so a job that is retried or applied again continues.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: campaigns
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 10Gi}
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: campaign
spec:
  entrypoint: orchestrator run /project/sim.yaml --dir /data/sim.campaign --address auto
  backoffLimit: 3
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: 2.61.0
    authOptions: {mode: token}
    headGroupSpec:
      serviceType: ClusterIP
      rayStartParams: {num-cpus: "0", node-ip-address: $POD_IP}
      template:
        metadata:
          labels: {app.kubernetes.io/name: campaign-node}
        spec:
          securityContext: {runAsNonRoot: true, fsGroup: 1000}
          containers:
            - name: head
              image: blackbox-orchestrator:0.2.0 # in your own registry
              env:
                - name: POD_IP
                  valueFrom:
                    fieldRef: {fieldPath: status.podIP}
              envFrom: # MLFLOW_TRACKING_URI, its credentials, and each ${NAME} of `env`
                - secretRef: {name: campaign-secrets, optional: true}
              resources:
                requests: {cpu: "1", memory: 4Gi}
                limits: {memory: 4Gi}
              volumeMounts:
                - {name: campaigns, mountPath: /data}
                - {name: project, mountPath: /project}
          volumes:
            - name: campaigns
              persistentVolumeClaim: {claimName: campaigns}
            - name: project # the workers get it from the head
              configMap: {name: campaign-project, defaultMode: 493} # rwxr-xr-x
    workerGroupSpecs:
      - groupName: workers
        replicas: 2
        minReplicas: 2
        maxReplicas: 2
        rayStartParams: {}
        template:
          metadata:
            labels: {app.kubernetes.io/name: campaign-node}
          spec:
            securityContext: {runAsNonRoot: true}
            containers:
              - name: worker
                image: blackbox-orchestrator:0.2.0
                resources:
                  requests: {cpu: "2", memory: 4Gi}
                  limits: {cpu: "2", memory: 4Gi}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: campaign-nodes
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: campaign-node}
  policyTypes: [Ingress]
  ingress:
    - from: # this namespace, which has the other nodes and the pod that submits the job
        - podSelector: {}
    - from:
        - namespaceSelector: {}
          podSelector:
            matchLabels: {app.kubernetes.io/name: kuberay-operator}
        - namespaceSelector: {}
          podSelector:
            matchLabels: {app.kubernetes.io/component: kuberay-operator}
      ports:
        - port: 8265
