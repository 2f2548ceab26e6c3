# Last.fm play counts, with artists described by their tags (HetRec 2011; non-commercial use).
# There is no group log, so every member has the same influence.
inputs:
  choices:
    path: ../../shared/data/lastfm-2k/user_artists.dat
    columns: {user_id: userID, item_id: artistID}
  items:
    path: ../../shared/data/lastfm-2k/user_taggedartists.dat
    columns: {item_id: artistID, tag: tagID}
  requests: {path: requests/lastfm.csv}
preferences: {model: tags, attributes: [tag]}
recommend: {k: 10}
model: {path: ../runs/lastfm/model}
output: {path: ../runs/lastfm/recommendations}
evaluate: {split: {by: rows, share: 0.05}, k: [10, 20]}
