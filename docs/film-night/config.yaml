inputs:
  choices: {path: ratings.csv}
  items: {path: films.csv}
preferences:
  attributes: [genres]
model: {path: model}
