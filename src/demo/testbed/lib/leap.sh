# days_in_year YEAR: in the Gregorian calendar.
days_in_year() {
  local year=$1
  local leap=$((year % 4 == 0))
  echo $((365 + leap))
}
