# A real programme guide (test data of Jellyfin.XmlTv) as items and availability.
# No viewing comes with it: the log is a made-up one of three viewers, with a row for each viewer.
inputs:
  log: {path: requests/xmltv-log.csv}
  items: {path: ../../shared/data/xmltv/UK_Data.xml, encoding: utf-8}  # it declares Latin-1
  availability: {path: ../../shared/data/xmltv/UK_Data.xml, encoding: utf-8}
  requests: {path: requests/xmltv.csv}
context:
  timezone: Europe/London
  dimensions:
    day: {from_time: weekend}
min_weight: 180
preferences: {model: tags, attributes: [channel, genre]}
recommend: {k: 3}
model: {path: ../runs/xmltv/model}
output: {path: ../runs/xmltv/recommendations}
