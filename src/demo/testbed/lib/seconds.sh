# seconds MM:SS: a duration in seconds.
seconds() {
  local minutes=${1%:*} rest=${1#*:}
  echo $((minutes * 60 + rest))
}
