# The sentences that swayrec ships, by the kind of reason.
general:
  item: Because {member} chose {source}.
  item_alone: Because you chose {source}.
  repeat: Because {member} has chosen it before.
  repeat_alone: Because you have chosen it before.
  taste: It matches the group's taste for {attribute} {value}.
  taste_alone: It matches your taste for {attribute} {value}.
  member: It suits the group, and {member} most of all.
  member_alone: It suits your taste.
  rated: It is highly rated.
  rated_value: Items with {attribute} {value} are highly rated.
  new: Nobody has chosen it yet, so it ranks by the popularity of others like it.
  popularity: It is a popular choice.
  rare: It ranks by popularity alone, and few people are for it.
  filler: Nothing in particular speaks for it.
  disliked: Going by the ratings, it is unlikely to please.
  condition: It is a particularly good choice when {dimension} is {condition}.
  context: 'It is a particularly good choice for this occasion: {condition}.'

# In their place, where the member rated the item highly and did not merely choose it.
liked:
  item: Because {member} liked {source}.
  item_alone: Because you liked {source}.
  repeat: Because {member} liked it before.
  repeat_alone: Because you liked it before.

# For each condition that ReRex lists. A dimension is under ReRex's name, then under others that logs give it.
conditions:
  distance, distance to poi:
    far away: It is worth the longer trip.
    near by: It is a good choice now that it is so close.
  temperature:
    hot: It is a good choice in the heat.
    warm: It is at its best on a warm day.
    cold: It is a good choice when it is cold out.
  weather:
    sunny: It is at its best in the sun.
    cloudy: It is a good choice for a cloudy day.
    clear sky: It is at its best under a clear sky.
    rainy: It is a good choice for a rainy day.
    snowing: It is a good choice while it snows.
  season:
    spring: It is at its best in spring.
    summer: It is at its best in summer.
    autumn: It is at its best in autumn.
    winter: It is at its best in winter.
  companion:
    alone: It is a good one to enjoy on your own.
    friends: It goes down well with friends.
    family: It goes down well with the family.
    partner: It is a good one for the two of you.
    children: It goes down well with children.
  time day, time of day, daytime, time slot:
    morning: It is a good way to spend the morning.
    afternoon: It is a good way to spend the afternoon.
    night: It is at its best at night.
  weekday, day, time:
    working day: It fits well into a working day.
    weekday: It fits well into a working day.
    weekend: It is a good one for the weekend.
  crowdedness:
    crowded: It is enjoyable even when it is busy.
    not crowded: It is at its best when it is quiet, as now.
    empty: It is at its best with nobody else around.
  familiarity, knowledge of surroundings:
    new to city: It is a good start for someone new in town.
    returning visitor: It rewards a visitor who has been in town before.
    citizen of the city: It is a favourite with people who live here.
  mood:
    happy: It goes well with a happy mood.
    sad: It is a good choice when you feel low.
    active: It is a good choice when you have energy to spare.
    lazy: It is a good choice when you want to take it easy.
  budget:
    budget traveler: It is a good choice on a small budget.
    price for quality: It is a good choice when value for money counts.
    high spender: It is a good choice when you want to treat yourself.
  travel length, time available:
    half day: It fits well into half a day.
    one day: It fits well into a day trip.
    more than a day: It is a good choice for a longer stay.
  means of transport, transport:
    car: It is a good choice when you have a car.
    bicycle: It is a good choice by bicycle.
    pedestrian: It is a good choice on foot.
    public transport: It is a good choice by public transport.
  travel goal:
    visiting friends: It goes well with a visit to friends.
    business: It fits well into a business trip.
    religion: It goes well with a religious journey.
    health care: It goes well with a stay for your health.
    social event: It goes well with a trip for a social event.
    education: It is a good choice when you have come to learn.
    cultural: It is a good choice when you have come for the culture.
    scenic/landscape: It is a good choice when you have come for the scenery.
    hedonistic/fun: It is a good choice when you have come to have fun.
    activity/sport: It is a good choice when you have come to be active.
