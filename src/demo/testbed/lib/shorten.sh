# shorten TEXT WIDTH: the text in at most WIDTH characters, ending in three dots if it was cut.
shorten() {
  local text=$1 width=$2
  if ((${#text} < width)); then
    echo "$text"
  else
    echo "${text:0:width-3}..."
  fi
}
