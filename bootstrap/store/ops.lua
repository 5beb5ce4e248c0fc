-- The Valkey store's operations. The server runs them one at a time, and each as a whole.
--
-- Hashes, by what their fields are:
--   meta: format, serial, and those of `Versions`      settings: name      pages: digest
--   invites, uses: an invite's digest      proposals: the backer's key and the product's id
--   members, invite_of, last_seen, backed, shelves: a member's key
-- Sets: revoked_invites and closed_invites of digests, revoked and recovered of members.
-- Sorted set: ends (ephemeral members, by time).
-- `KEYS` in valkey.py has the name under which each is stored.
--
-- A shelf is the msgpack of its version, token, whether it is confirmed, and revision. The version
-- is in 19 digits, as Lua's numbers are too short. Format 1 is this without closed_invites,
-- recovered and shelves, and with no epochs or stamp.
--
-- ARGV is a hash of the swarm's seed, the operation, its arguments in msgpack, and a random stamp.
-- By the hash, a server that has lost its data is told from one whose swarm has no such member.

local meta, settings, invites, uses, revoked_invites, members, invite_of, ends, revoked,
      last_seen, pages, proposals, backed, closed_invites, recovered, shelves = unpack(KEYS)
local call, op = redis.call, {}

local function serial(value)
  return string.format('%016d', call('HINCRBY', meta, 'serial', 1)) .. value
end

local function restamp() call('HSET', meta, 'stamp', ARGV[4]) end

local function raise(counter, least)
  if least > tonumber(call('HGET', meta, counter)) then
    call('HSET', meta, counter, string.format('%d', least))
  end
end

local function shelf_of(key)
  local shelf = call('HGET', shelves, key)
  return unpack(shelf and cmsgpack.unpack(shelf) or {string.rep('0', 19), '', true, 0})
end

local function set_shelf(key, version, token, confirmed, revision)
  call('HSET', shelves, key, cmsgpack.pack({version, token, confirmed, revision}))
end

local function add_member(key, member, digest, ending, is_recovered, shelf)
  call('HSET', members, key, serial(member))
  call('HSET', invite_of, key, digest)
  if ending then call('ZADD', ends, ending, key) end
  if is_recovered then call('SADD', recovered, key) end
  if shelf then set_shelf(key, unpack(shelf)) else call('HDEL', shelves, key) end
end

local function withdraw(is_withdrawn)
  for _, field in ipairs(call('HKEYS', proposals)) do
    local backer = field:sub(1, 32)
    if is_withdrawn(backer, field:sub(33)) then
      call('HDEL', proposals, field)
      if call('HINCRBY', backed, backer, -1) == 0 then call('HDEL', backed, backer) end
    end
  end
end

local function withdraw_backers(keys)
  local backers = {}
  for _, key in ipairs(keys) do
    if call('HEXISTS', backed, key) == 1 then backers[key] = true end
  end
  if next(backers) then withdraw(function(backer) return backers[backer] end) end
end

function op.setting(name) return call('HGET', settings, name) end
function op.set_setting(name, value, replace)
  call(replace and 'HSET' or 'HSETNX', settings, name, value)
end
function op.swap_setting(name, old, new)
  if (op.setting(name) or '') ~= old then return false end
  op.set_setting(name, new, true)
  restamp()
  return true
end
function op.versions()
  return call('HMGET', meta, 'catalogue', 'revocations', 'epochs', 'epoch_start', 'stamp')
end

function op.add_invite(digest, invite, left)
  if call('HSETNX', invites, digest, serial(invite)) == 1 and left then
    call('HSET', uses, digest, left)
  end
end
function op.invite(digest)
  local invite = call('HGET', invites, digest)
  return invite and {invite, call('HGET', uses, digest),
                     call('SISMEMBER', revoked_invites, digest),
                     call('SISMEMBER', closed_invites, digest)}
end

function op.member(key)
  local member = call('HGET', members, key)
  return member and {member, call('ZSCORE', ends, key), call('SISMEMBER', revoked, key),
                     call('SISMEMBER', recovered, key), call('HGET', shelves, key)}
end
function op.admit(row, again)
  local key, digest = row[1], row[3]
  if call('HEXISTS', members, key) == 0 then
    local left = call('HGET', uses, digest)
    if call('SISMEMBER', revoked_invites, digest) == 1 then return false end
    local spent = left == '0' or call('SISMEMBER', closed_invites, digest) == 1
    if spent and not again then return false end
    -- An invite that is used up may belong on the revocation list.
    if left and left ~= '0' and call('HINCRBY', uses, digest, -1) == 0 then restamp() end
    add_member(unpack(row))
  end
  return op.member(key)
end
function op.claim(key, version, token, replaces)
  if call('HEXISTS', members, key) == 1 and call('SISMEMBER', revoked, key) == 0 then
    local held_version, held_token, _, revision = shelf_of(key)
    if (held_token == token or held_token == replaces) and held_version <= version then
      set_shelf(key, version, token, true, revision + 1)
    end
  end
  return op.member(key)
end
function op.renew(key, ending)
  local held = call('ZSCORE', ends, key)
  if held and tonumber(held) < tonumber(ending) then call('ZADD', ends, ending, key) end
end
function op.expire(now)
  local due = call('ZRANGEBYSCORE', ends, '-inf', '(' .. now)
  for _, key in ipairs(due) do
    for _, hash in ipairs({members, invite_of, last_seen, shelves}) do call('HDEL', hash, key) end
    call('ZREM', ends, key)
    call('SREM', recovered, key)
    if call('SREM', revoked, key) == 1 then restamp() end
  end
  withdraw_backers(due)
  return due
end

function op.revoke(most, keys, digest)
  if digest then
    local admitted = call('HGETALL', invite_of)
    for at = 1, #admitted, 2 do
      if admitted[at + 1] == digest then keys[#keys + 1] = admitted[at] end
    end
  end
  local newly, seen = {}, {}
  for _, key in ipairs(keys) do
    local current = call('HEXISTS', members, key) == 1 and call('SISMEMBER', revoked, key) == 0
    if current and not seen[key] then newly[#newly + 1], seen[key] = key, true end
  end
  if call('SCARD', revoked) + #newly > most then return false end
  local invite_revoked = digest and call('SADD', revoked_invites, digest) == 1
  for _, key in ipairs(newly) do call('SADD', revoked, key) end
  if invite_revoked or #newly > 0 then
    call('HINCRBY', meta, 'revocations', 1)
    restamp()
  end
  withdraw_backers(newly)
  return #newly
end
function op.revocations()
  local lasting, ephemeral, digests = {}, {}, call('SUNION', revoked_invites, closed_invites)
  for _, key in ipairs(call('SMEMBERS', revoked)) do
    table.insert(call('ZSCORE', ends, key) and ephemeral or lasting, key)
    local digest = call('HGET', invite_of, key)
    if digest and call('HGET', uses, digest) == '0' then table.insert(digests, digest) end
  end
  return {call('HGET', meta, 'revocations'), lasting, ephemeral, digests}
end

function op.record_last_seen(seen)
  for key, record in pairs(seen) do
    if call('HEXISTS', members, key) == 1 then call('HSET', last_seen, key, record) end
  end
end

function op.page(digest) return call('HGET', pages, digest) end
function op.publish(version, manifest, wanted, changed)
  if tonumber(call('HGET', meta, 'catalogue')) >= version then return false end
  for digest, page in pairs(wanted) do call('HSETNX', pages, digest, page) end
  for _, digest in ipairs(call('HKEYS', pages)) do
    if not wanted[digest] then call('HDEL', pages, digest) end
  end
  for name, value in pairs(changed) do call('HSET', settings, name, value) end
  call('HSET', settings, 'contents', manifest)
  raise('catalogue', version)
  restamp()
  return true
end

local function back(key, id, row)
  if call('HSETNX', proposals, key .. id, serial(row)) == 1 then call('HINCRBY', backed, key, 1) end
end
function op.propose(key, rows, most_each, most)
  local new = {}
  for _, row in ipairs(rows) do
    if call('HEXISTS', proposals, key .. row[1]) == 0 then new[#new + 1] = row end
  end
  local own = tonumber(call('HGET', backed, key) or 0)
  if #new > math.min(most_each - own, most - call('HLEN', proposals)) then return false end
  for _, row in ipairs(new) do back(key, unpack(row)) end
  return true
end
function op.remove_proposals(ids) withdraw(function(_, id) return ids[id] end) end

-- A long hash is read in parts, so that the server answers others in between.
function op.scan(name, cursor)
  local hashes = {invite = invites, member = members, last_seen = last_seen, proposal = proposals}
  local found, rows = call('HSCAN', hashes[name], cursor, 'COUNT', 2000), {}
  for at = 1, #found[2], 2 do
    local field = found[2][at]
    rows[#rows + 1] = {field, op[name] and op[name](field) or found[2][at + 1]}
  end
  return {found[1], rows}
end

local function merge_invite(digest, invite, left, is_revoked, is_closed)
  op.add_invite(digest, invite, left)
  local held = call('HGET', uses, digest)
  if left and held and tonumber(left) < tonumber(held) then call('HSET', uses, digest, left) end
  if is_revoked then call('SADD', revoked_invites, digest) end
  if is_closed then call('SADD', closed_invites, digest) end
end
local function merge_member(key, member, digest, ending, is_recovered, shelf)
  if call('HEXISTS', members, key) == 0 then
    return add_member(key, member, digest, ending, is_recovered, shelf)
  end
  if is_recovered then call('SADD', recovered, key) end
  local version, _, confirmed, revision = shelf_of(key)
  if shelf and version < shelf[1] then
    set_shelf(key, shelf[1], shelf[2], confirmed, revision + 1)
  end
end
function op.merge(epochs, new)
  local seed = op.setting('seed')
  if (call('HGET', meta, 'epochs') or '') ~= epochs then return false end
  if seed and (new.settings.seed or seed) ~= seed then return false end
  for digest, page in pairs(new.pages) do call('HSETNX', pages, digest, page) end
  for _, row in ipairs(new.invites) do merge_invite(unpack(row)) end
  for _, row in ipairs(new.members) do merge_member(unpack(row)) end
  for _, key in ipairs(new.revoked) do call('SADD', revoked, key) end
  for key, record in pairs(new.last_seen) do call('HSETNX', last_seen, key, record) end
  for _, row in ipairs(new.proposals) do back(unpack(row)) end
  withdraw_backers(new.revoked)
  call('HINCRBY', meta, 'revocations', 1)
  raise('revocations', new.revocations)
  raise('catalogue', new.catalogue)
  restamp()
  if new.epochs ~= epochs then
    call('HMSET', meta, 'epochs', new.epochs, 'epoch_start', new.epoch_start)
    for _, key in ipairs(call('HKEYS', members)) do
      local version, token, _, revision = shelf_of(key)
      set_shelf(key, version, token, false, revision + 1)
    end
  end
  -- The server does not undo a script that fails, and without its seed this is not yet a swarm.
  for name, value in pairs(new.settings) do op.set_setting(name, value, false) end
  return true
end

function op.open(create, format)
  local found = tonumber(call('HGET', meta, 'format'))
  if create and not found then call('HMSET', meta, 'catalogue', 0, 'revocations', 0) end
  if (create and not found) or (found and found < format) then
    call('HSET', meta, 'format', format)
    restamp()
  end
  return call('HGET', meta, 'format')
end

local function swarm()
  local seed = op.setting('seed')
  return seed and redis.sha1hex(seed) or ''
end

local expected, operation, arguments = ARGV[1], ARGV[2], cmsgpack.unpack(ARGV[3])
if operation ~= 'open' and call('EXISTS', meta) == 0 then return false end
if expected ~= '' and expected ~= swarm() then return false end
return cmsgpack.pack({op[operation](unpack(arguments)) or false, swarm()})
