# extension PATH: what follows the last dot of the file's name, if it has one.
extension() {
  local name=${1##*/}
  [[ $name == *.* ]] || return 0
  echo "${name#*.}"
}
