# BigQuery wants a dataset in the location of the bucket that its external tables read.
resource "google_bigquery_dataset" "parsed" {
  count = var.bigquery == null ? 0 : 1

  dataset_id  = var.bigquery.dataset
  description = "Tables that ${var.name} parsed from Drive"
  location    = var.pipeline_bucket.create ? var.region : data.google_storage_bucket.pipeline[0].location

  depends_on = [google_project_service.optional]
}

# Left to itself, BigQuery takes one file's schema and hides the columns that other batches added.
data "google_storage_bucket_object_content" "schema" {
  for_each = toset(try(var.bigquery.tables, []))

  bucket = local.pipeline_bucket
  name   = "schemas/${each.key}.json"
}

resource "google_bigquery_table" "parsed" {
  for_each = data.google_storage_bucket_object_content.schema

  dataset_id          = google_bigquery_dataset.parsed[0].dataset_id
  table_id            = each.key
  deletion_protection = false # The table holds no data, and a new schema replaces it.

  external_data_configuration {
    source_format        = "PARQUET"
    source_uris          = ["gs://${local.pipeline_bucket}/parsed/${each.key}/*.parquet"]
    autodetect           = false
    schema               = each.value.content
    decimal_target_types = ["NUMERIC", "BIGNUMERIC"]

    hive_partitioning_options {
      mode              = "CUSTOM" # A folder named 007 or 2027-01-02 stays text.
      source_uri_prefix = "gs://${local.pipeline_bucket}/parsed/${each.key}/{batch:STRING}"
    }

    parquet_options {
      enable_list_inference = true
    }
  }
}
