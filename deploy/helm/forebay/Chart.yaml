apiVersion: v2
name: forebay
description: Relays events from Event Hubs, queues and HTTP into Databricks through a durable log
type: application
version: 0.3.0
appVersion: 0.3.0
