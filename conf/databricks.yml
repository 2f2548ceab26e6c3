# A nightly update -> recommend workflow. From this folder:  databricks bundle deploy -t serverless  (or classic)
# See docs/guides/databricks.md. It has not run in a workspace.
bundle:
  name: swayrec

sync:
  paths: [..] # the wheel is built one folder up

artifacts:
  swayrec:
    type: whl
    path: ..
    build: python3 -m build --wheel
    dynamic_version: true # serverless keeps a wheel whose version has not changed

variables:
  config:
    description: The settings file, in the workspace or in a volume.
    default: ${workspace.file_path}/conf/nightly.yaml
  staging:
    description: A volume's folder, through which a large catalogue reaches serverless workers.
    default: /Volumes/main/swayrec/staging
  timezone:
    description: The schedule's time zone.
    default: UTC
  node_type:
    description: The machines of the classic cluster. The default is one of AWS.
    default: i3.xlarge

resources:
  jobs:
    nightly:
      name: swayrec nightly
      max_concurrent_runs: 1
      timeout_seconds: 14400
      schedule:
        quartz_cron_expression: 0 0 3 * * ?
        timezone_id: ${var.timezone}
      tasks:
        - task_key: update
          max_retries: 2
          min_retry_interval_millis: 300000
          python_wheel_task:
            package_name: swayrec
            entry_point: task
            parameters: [--staging, "${var.staging}", update, "${var.config}"]
        - task_key: recommend
          depends_on: [{task_key: update}]
          max_retries: 2
          min_retry_interval_millis: 300000
          python_wheel_task:
            package_name: swayrec
            entry_point: task
            parameters: [--staging, "${var.staging}", recommend, "${var.config}"]

# A target adds its compute to the tasks with the same task_key.
targets:
  serverless:
    default: true
    resources:
      jobs:
        nightly:
          environments:
            - environment_key: swayrec
              spec:
                environment_version: "4"
                dependencies: [../dist/*.whl]
          tasks:
            - {task_key: update, environment_key: swayrec}
            - {task_key: recommend, environment_key: swayrec}
  classic:
    resources:
      jobs:
        nightly:
          job_clusters:
            - job_cluster_key: swayrec
              new_cluster:
                spark_version: 17.3.x-scala2.13
                node_type_id: ${var.node_type}
                num_workers: 2
                data_security_mode: SINGLE_USER
          tasks:
            - {task_key: update, job_cluster_key: swayrec, libraries: [{whl: ../dist/*.whl}]}
            - {task_key: recommend, job_cluster_key: swayrec, libraries: [{whl: ../dist/*.whl}]}
