resource "google_project_service" "api" {
  for_each = toset([
    "artifactregistry", "cloudbuild", "cloudfunctions", "cloudresourcemanager", "cloudscheduler", "drive",
    "iam", "iamcredentials", "logging", "pubsub", "run", "secretmanager", "storage",
  ])

  service            = "${each.key}.googleapis.com"
  disable_on_destroy = false # Other things in the project may use it.
}

# An API that a variable turns on belongs here. While any instance of `api` has a change planned, the data
# sources that depend on it are not read, and the grants that are named after them would be replaced.
resource "google_project_service" "optional" {
  for_each = toset(concat(
    length(var.alert_emails) > 0 ? ["monitoring"] : [],
    var.bigquery != null ? ["bigquery"] : [],
  ))

  service            = "${each.key}.googleapis.com"
  disable_on_destroy = false
}

moved {
  from = google_project_service.api["monitoring"]
  to   = google_project_service.optional["monitoring"]
}

moved {
  from = google_project_service.api["bigquery"]
  to   = google_project_service.optional["bigquery"]
}

data "google_project" "this" {
  project_id = var.project

  depends_on = [google_project_service.api["cloudresourcemanager"]]
}
