locals {
  alerting = length(var.alert_emails) > 0

  log_alerts = {
    # The sweep logs a missing delivery, stuck work, a late BigQuery table and a failing webhook in the same way, once each.
    failed_batch = {
      title  = "a batch failed, is stuck or is missing"
      advice = "The log entry names the folder, the cause and the next step, and `drive-extractor status` shows all that is open. See \"A batch failed\" in docs/runbook.md."
      filter = <<-FILTER
        resource.type="cloud_run_revision"
        resource.labels.service_name=(${join(" OR ", formatlist("\"${var.name}-%s\"", keys(local.functions)))})
        severity>=ERROR
        jsonPayload.status="failed"
      FILTER
    }
    # A monitor that crashes or cannot be called logs no failure of its own.
    failed_schedule = {
      title  = "a scheduled call failed"
      advice = "New files, and missing ones, may not be noticed. See \"Nothing arrives\" in docs/runbook.md."
      filter = <<-FILTER
        resource.type="cloud_scheduler_job"
        resource.labels.job_id=("${var.name}-monitor" OR "${var.name}-daily-extract" OR "${var.name}-sweep")
        severity>=ERROR
      FILTER
    }
  }
}

resource "google_monitoring_notification_channel" "email" {
  for_each = var.alert_emails

  display_name = "${var.name}: ${each.key}"
  type         = "email"
  labels       = { email_address = each.key }

  depends_on = [google_project_service.optional]
}

resource "google_monitoring_alert_policy" "logged" {
  for_each = { for name, alert in local.log_alerts : name => alert if local.alerting }

  display_name          = "${var.name}: ${each.value.title}"
  combiner              = "OR"
  severity              = "ERROR"
  notification_channels = [for channel in google_monitoring_notification_channel.email : channel.name]

  conditions {
    display_name = each.value.title
    condition_matched_log {
      filter = each.value.filter
      # Each folder and cause gets an email of its own.
      label_extractors = each.key == "failed_batch" ? { folder = "EXTRACT(jsonPayload.folder)", code = "EXTRACT(jsonPayload.code)" } : null
    }
  }

  alert_strategy {
    auto_close = "3600s"
    notification_rate_limit {
      period = "3600s"
    }
  }

  documentation {
    content = each.value.advice
  }
}

resource "google_monitoring_alert_policy" "dead_letters" {
  count = local.alerting ? 1 : 0

  display_name          = "${var.name}: dead letters"
  combiner              = "OR"
  severity              = "ERROR"
  notification_channels = [for channel in google_monitoring_notification_channel.email : channel.name]

  conditions {
    display_name = "messages wait in the dead-letter subscription"
    condition_threshold {
      filter = join(" AND ", [
        "resource.type=\"pubsub_subscription\"",
        "resource.labels.subscription_id=\"${google_pubsub_subscription.dead_letters.name}\"",
        "metric.type=\"pubsub.googleapis.com/subscription/num_undelivered_messages\"",
      ])
      comparison      = "COMPARISON_GT"
      threshold_value = 0
      duration        = "0s"

      aggregations {
        alignment_period   = "300s"
        per_series_aligner = "ALIGN_MAX"
      }
    }
  }

  documentation {
    content = "Pub/Sub gave up on some work. See \"Dead letters\" in docs/runbook.md."
  }
}
