# MovieLens ratings, with genres as attributes and the day of the rating as context (Harper and Konstan 2015).
inputs:
  choices:
    path: ../../shared/data/movielens-small/ratings.csv
    columns: {user_id: userId, item_id: movieId}
  items:
    path: ../../shared/data/movielens-small/movies.csv
    columns: {item_id: movieId}
    null_values: [(no genres listed)]
  requests: {path: requests/movielens.csv}
context:
  dimensions:
    day: {from_time: weekend}
preferences: {model: tags, attributes: [genres]}
recommend: {k: 10}
model: {path: ../runs/movielens/model}
output: {path: ../runs/movielens/recommendations}
evaluate: {split: {by: time, share: 0.2}, k: [10, 20]}
