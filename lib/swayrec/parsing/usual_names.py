"""The names that logs usually give their time and weight, by their letters alone."""

# For each of our columns, the likeliest names first.
USUAL_NAMES = {
    "time": (
        "timestamp datetime ts eventtime eventtimestamp unixtime starttime startedat playedat watchedat viewedat "
        "listenedat ratedat visitedat purchasedat",
        "date eventdate createdat",
    ),
    "weight": (
        "rating ratings userrating stars starrating thumb thumbs",
        "plays playcount listens listencount viewcount visitcount seconds secondswatched secondsplayed "
        "watchseconds watchtime minuteswatched minutesplayed msplayed",
    ),
}
