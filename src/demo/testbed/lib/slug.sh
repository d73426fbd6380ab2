# slug TITLE: the title in lower case, its words joined by single dashes.
slug() {
  local text=${1,,}
  text=${text//[^a-z0-9]/ }
  echo "${text// /-}"
}
