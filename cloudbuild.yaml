# Checks, tests, builds and deploys. docs/deployment.md has the one-time set-up and the command.
#
# Required substitutions: _REGION, _PARENT_FOLDER, _STATE_BUCKET.
# Other variables come from terraform/terraform.tfvars, if the source has one.

substitutions:
  _NAME: drive-extractor

steps:
  - id: lint
    name: python:3.13
    script: make lint

  - id: test
    name: python:3.13
    script: make test test-slow

  - id: check-terraform
    name: hashicorp/terraform:1.15.5
    waitFor: ["-"]
    script: TERRAFORM=terraform sh terraform/check.sh

  # Substitutions arrive as environment variables, so that a folder's name is never read as shell code.
  - id: plan
    name: hashicorp/terraform:1.15.5
    dir: terraform
    env:
      - PROJECT=$PROJECT_ID
      - NAME=$_NAME
      - REGION=$_REGION
      - PARENT_FOLDER=$_PARENT_FOLDER
      - STATE_BUCKET=$_STATE_BUCKET
    script: |
      #!/bin/sh
      set -eu
      printf 'terraform {\n  backend "gcs" {}\n}\n' >backend.tf
      terraform init -backend-config="bucket=$STATE_BUCKET" -backend-config="prefix=$NAME"
      terraform plan -lock-timeout=20m -out=deploy.tfplan \
        -var="project=$PROJECT" -var="name=$NAME" -var="region=$REGION" -var="parent_folder=$PARENT_FOLDER"

  # Uploads the source. If its hash changed, Google builds the five functions and moves traffic to them.
  - id: build-and-deploy
    name: hashicorp/terraform:1.15.5
    dir: terraform
    script: terraform apply -lock-timeout=20m deploy.tfplan

options:
  logging: CLOUD_LOGGING_ONLY # Required when the build runs as an account of your own.
  env:
    - TF_IN_AUTOMATION=1
    - TF_INPUT=0
    - CHECKPOINT_DISABLE=1

timeout: 3600s
