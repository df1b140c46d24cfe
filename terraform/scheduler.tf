# The first two jobs wait for the marker's notification: a batch committed before it exists would never be parsed.

resource "google_cloud_scheduler_job" "monitor" {
  count = var.monitor_schedule == null ? 0 : 1

  name             = "${var.name}-monitor"
  description      = "Looks for new files in Drive"
  schedule         = var.monitor_schedule
  time_zone        = coalesce(var.timezone, "Etc/UTC")
  attempt_deadline = "${local.timeout_seconds}s"

  http_target {
    uri         = "${local.urls.monitor}/"
    http_method = "POST"
    oidc_token {
      service_account_email = local.accounts.invoker
      audience              = local.urls.monitor
    }
  }

  depends_on = [google_storage_notification.marker]
}

# Through the topic, so that a dated folder that is missing, empty or without its READY_FILE gets Pub/Sub's
# retries, and in the end its dead letters.
resource "google_cloud_scheduler_job" "daily_extract" {
  count = var.daily_extract == null ? 0 : 1

  name        = "${var.name}-daily-extract"
  description = "Mirrors the day's folder"
  schedule    = var.daily_extract.schedule
  time_zone   = coalesce(var.timezone, "Etc/UTC")

  pubsub_target {
    topic_name = google_pubsub_topic.work["extract"].id
    data       = base64encode(jsonencode({ target_child_folder = var.daily_extract.folder }))
  }

  retry_config {
    retry_count = 3
  }

  depends_on = [google_storage_notification.marker]
}

# Compares every folder with the tables, so that a lost message, a rollout or a deleted object heals unasked.
resource "google_cloud_scheduler_job" "sweep" {
  count = var.sweep_schedule == null ? 0 : 1

  name             = "${var.name}-sweep"
  description      = "Brings the tables up to date with the archive and the rules"
  schedule         = var.sweep_schedule
  time_zone        = coalesce(var.timezone, "Etc/UTC")
  attempt_deadline = "${local.timeout_seconds}s"

  http_target {
    uri         = "${local.urls.preprocess}/"
    http_method = "POST"
    body        = base64encode(jsonencode({ sweep = true }))
    oidc_token {
      service_account_email = local.accounts.invoker
      audience              = local.urls.preprocess
    }
  }

  depends_on = [google_pubsub_subscription.push]
}
