# The same comparison on GitLab, for .gitlab-ci.yml. Set the provider's key as a masked CI/CD variable.
# Results show in the merge request's test report. There is no comment, so the budget is for each run.
promptci:
  image:
    name: ghcr.io/OWNER/promptci:v1
    entrypoint: [""]
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  resource_group: promptci-$CI_MERGE_REQUEST_IID
  interruptible: true
  variables:
    GIT_DEPTH: "0"
  cache:
    key: promptci-$CI_MERGE_REQUEST_IID
    paths: [.promptci]
    when: always
  script:
    # A merged-results pipeline checks out a merge, and names the target commit that went into it.
    - >-
      promptci compare --base "${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}"
      --junit promptci-results/junit.xml --html promptci-results/report.html
  artifacts:
    when: always
    expose_as: promptci report
    paths: [promptci-results/report.html]
    reports:
      junit: promptci-results/junit.xml
