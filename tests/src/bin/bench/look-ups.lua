-- For wrk: asks for certificates from all over an estate, whose size is the argument. Ends with a line of JSON.

local nodes, template

function init(args)
  nodes = tonumber(args[1])
  template = wrk.format("GET", "/puppet-ca/v1/certificate/node%07d.example.com")
end

function request()
  return template:format(math.random(nodes) - 1)
end

function done(summary)
  local errors = summary.errors
  local failures = errors.connect + errors.read + errors.write + errors.status + errors.timeout
  print(('{"requests": %d, "seconds": %f, "bytes": %.0f, "failures": %d, "cpu": %f}'):format(
    summary.requests, summary.duration / 1e6, summary.bytes, failures, os.clock()))
end
