"""Joins the stages that turn mirrored files into tables, in one process or through Pub/Sub."""
