# Completion for ripstop(1). Commands and options are read from its help.
# shellcheck shell=bash

_ripstop_offer() {
  mapfile -t COMPREPLY < <(compgen "$@" -- "${COMP_WORDS[COMP_CWORD]#=}")
}

# Offers the words that a setting's help lists. A list is completed after its last comma.
_ripstop_offer_choices() {
  local ripstop=$1 option=$2 word=${COMP_WORDS[COMP_CWORD]#=} choices earlier=''

  choices=$("$ripstop" run --help 2>/dev/null |
    sed -En "/^  ${option}[[ ]/,/Accepts/s/^ *Accepts (.*)\.\$/\1/p")
  [[ $choices == 'a list of '* && $word == *,* ]] && earlier=${word%,*},
  choices=$(sed -E 's/^a list of //; s/,| or | and / /g' <<<"$choices")
  mapfile -t COMPREPLY < <(compgen -P "$earlier" -W "$choices" -- "${word#"$earlier"}")
}

_ripstop() {
  local ripstop=${COMP_WORDS[0]/#\~\//$HOME/} command=${COMP_WORDS[1]} help option='' word i

  COMPREPLY=()
  if ((COMP_CWORD == 1)); then
    help=$("$ripstop" --help 2>/dev/null | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p')
    _ripstop_offer -W "$help --help --version"
    return
  fi

  help=$("$ripstop" "$command" --help 2>/dev/null)
  if [[ $help == *"'ripstop run --help'"* ]]; then
    help+=$'\n'$("$ripstop" run --help | grep -F '(FI_RIPSTOP_')
  fi
  # Leaves in `option` the one that still lacks its value. Bash makes a word of the = in --a=b.
  for ((i = 2; i < COMP_CWORD; i++)); do
    word=${COMP_WORDS[i]}
    if [[ $word == = ]]; then
      option=${COMP_WORDS[i - 1]}
    elif [[ -n $option ]]; then
      option=''
    elif [[ $word != -* ]]; then
      return # the program's own arguments are file names, as far as we know
    elif [[ $help == *$'\n'"  $word "[A-Z]* ]]; then
      option=$word
    fi
  done

  word=${COMP_WORDS[COMP_CWORD]}
  if [[ $option == --ifaces ]]; then
    _ripstop_offer -W "all $(ls /sys/class/net 2>/dev/null)"
  elif [[ $option =~ ^--(links|idle|copy|mpi-job|sctp-style|sctp-stack|verbose|clear-datagrams)$ ]]; then
    _ripstop_offer_choices "$ripstop" "$option"
  elif [[ -n $option ]]; then
    return
  elif [[ $word == -* ]]; then
    _ripstop_offer -W "--help $(sed -n 's/^  \(--[a-z-]*\).*/\1/p' <<<"$help")"
  elif [[ $command =~ ^(run|launch)$ && $word != */* ]]; then
    _ripstop_offer -c
  fi
}

complete -o default -F _ripstop ripstop
