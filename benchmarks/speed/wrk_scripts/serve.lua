-- Arguments: a prefix for this run's users, the number of placements, the mean rest in ms.
require("summary")
local prefix, placements
local sent = 0

function init(args)
  prefix, placements = args[1], tonumber(args[2])
  local rest = tonumber(args[3])
  if rest > 0 then
    function delay() return math.random(0, 2 * rest) end
  end
end

function request()
  sent = sent + 1
  local body = string.format('{"placement":"p%d","user":"%s-%d"}', sent % placements, prefix, sent)
  return wrk.format("POST", nil, nil, body)
end
