# bash completion for vecbench. The command answers from its own tables: see src/cli/complete.c.
_vecbench() {
    local word typed=()
    # bash splits --metric=l2 at the equals sign.
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        [[ $word == = ]] || typed+=("$word")
    done
    mapfile -t COMPREPLY < <("${1/#\~\//$HOME/}" complete "${typed[@]}" "$2" 2>/dev/null | cut -f1)
}
complete -o default -F _vecbench vecbench
