# Loads the user's startup file in a shell that has found the hooks through ENV. __tagent_env is the user's ENV, if any.
if \test "$__tagent_startup" = env; then
  if \test -n "${__tagent_env+set}"; then ENV=$__tagent_env; else \unset ENV; fi
  if \test -r "${ENV-}"; then \. "$ENV"; fi
fi
