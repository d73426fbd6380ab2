# median NUMBER...: the middle whole number, or the lower of the two in the middle.
median() {
  local sorted
  mapfile -t sorted < <(printf '%s\n' "$@" | sort)
  echo "${sorted[($# - 1) / 2]}"
}
