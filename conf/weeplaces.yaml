# Real group check-ins from Weeplaces (Sankar et al. 2020).
# solo.csv leaves out every place that a user visited in a group, so `exclude_chosen: true` would mislead an evaluation.
inputs:
  choices: {path: ../../shared/data/weeplaces/solo.csv, columns: {user_id: user, item_id: item}}
  group_choices: {path: ../../shared/data/weeplaces/group_train.csv, columns: {group_id: group, item_id: item}}
  groups: {path: ../../shared/data/weeplaces/members.csv, columns: {group_id: group, user_id: user}}
  test: {path: ../../shared/data/weeplaces/group_validation.csv, columns: {group_id: group, item_id: item}}
  requests: {path: requests/weeplaces.csv}
recommend: {k: 10}
model: {path: ../runs/weeplaces/model}
output: {path: ../runs/weeplaces/recommendations}
evaluate: {split: {by: table}, k: [10, 20, 50]}
