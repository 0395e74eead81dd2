# frozen_string_literal: true

require 'minitest/autorun'
require 'puppet'
require 'tmpdir'
require_relative '../../../../puppet-module/lib/puppet_x/pupca/settings'

SCRATCH = Dir.mktmpdir
Minitest.after_run { FileUtils.remove_entry(SCRATCH) }
Puppet.initialize_settings(['--confdir', SCRATCH, '--certname', 'web.example.com'])

# The module's edits to puppet.conf, judged by Puppet's own reading of the result.
class ConfTest < Minitest::Test
  NEW = { 'server' => 'new', 'serverport' => 443, 'ca_server' => 'ca', 'ca_port' => 8140,
          'report_server' => 'new', 'report_port' => 443, 'ssldir' => '/new' }.freeze
  EXPECTED = NEW.merge('server_list' => '', 'use_srv_records' => false, 'hostcrl' => '/new/crl.pem',
                       'hostcert' => '/new/certs/web.example.com.pem').transform_values(&:to_s)
  FILES = [
    '',
    "# only a comment, in UTF-8: café\n",
    'server = old',
    '[main]',
    "[main]\nserver=old\n\n[agent]\n  server  =  older  \nssldir = /old\nserver = ignored\n",
    "[main]\r\nserver = old\r\n\r\n[agent]\r\nca_server = old-ca\r\nmasterport = 8141",
    "[agent]\nserver_list = a:1, b\nuse_srv_records = true\nca_fingerprint = AB\n",
    "[main]\nssldir = \"/old\"\nhostcert = /etc/node.pem\nhostcrl = $ssldir/revoked.pem\nmasterport = 8141\n",
    "[main]\nssldir = $vardir/ssl { mode = 0771 }\n[agent]\nnoop = true\n[main]\nreport_server = reports\n",
    "[main]\nssldir = /old\nserver_list = a,b\nhostcert = /etc/node.pem\nmasterport = 1\n[server]\nca = true\n",
    "[master]\nssldir = /srv\n[agent]\nserver = old\n"
  ].freeze

  def test_a_move_takes_effect_and_a_rollback_restores_every_byte
    FILES.each do |text|
      moved = conf(text).move(NEW).text
      assert_equal EXPECTED, puppet_reads(moved, :agent, EXPECTED.keys), moved
      assert_equal text, conf(moved).restore.text
    end
  end

  def test_the_module_reads_settings_as_puppet_does
    names = PuppetX::Pupca::Conf::MANAGED - %w[server_list masterport]
    (FILES + FILES.map { |text| conf(text).move(NEW).text }).each do |text|
      ours = PuppetX::Pupca::Settings.new(text)
      assert_equal puppet_reads(text, :agent, names), names.to_h { |name| [name, ours[name]] }, text
    end
  end

  def test_every_listed_server_is_a_way_back
    settings = PuppetX::Pupca::Settings.new("server = unused\nserverport = 2\nserver_list = a:1, b\n")
    assert_equal [%w[a 1], %w[b 2]], settings.servers
    assert_equal %w[a 1], settings.ca_server
    assert_equal [%w[old 8140]], PuppetX::Pupca::Settings.new("server = old\n").servers
  end

  def test_puppet_server_on_the_same_host_keeps_its_ssldir
    [conf("[main]\nssldir = /old\n[server]\nca = true\n"), conf("ssldir = /old\n", serves: true)].each do |before|
      moved = before.move(NEW).text
      assert_equal({ 'ssldir' => '/old' }, puppet_reads(moved, :server, ['ssldir']))
      assert_equal before.text, conf(moved).restore.text
    end
  end

  def test_edits_to_other_settings_survive_a_rollback
    moved = conf("[agent]\nserver = old\n").move(NEW).text
    edited = "#{moved.sub("[agent]\n", "[agent]\nsplay = true\nserver = stray\n")}runinterval = 60\n"
    assert_equal "[agent]\nsplay = true\nserver = old\n[main]\nruninterval = 60\n", conf(edited).restore.text
  end

  def test_a_half_done_rollback_by_hand_is_finished
    original = "[main]\nserver = old\nca_server = old-ca\nssldir = /old\n"
    moved = conf(original).move(NEW).text
    overwritten = moved.sub("\nserver = new", "\nserver = old").sub('ssldir = /new', 'ssldir = /old')
    uncommented = moved.sub("ssldir = /new\n", '').sub('#pupca-legacy# ssldir', 'ssldir')
    [overwritten, uncommented].each { |edited| assert_equal original, conf(edited).tidy(NEW).text }
  end

  def test_adopting_does_not_take_the_new_settings_for_the_old
    adopted = conf("[main]\nserver = new\nssldir = /new\nsplay = true\n").adopt(NEW)
    assert_predicate adopted, :marked?
    refute_predicate adopted, :recorded?
    assert_equal "[main]\nserver = old\nsplay = true\n", adopted.replace('server' => 'old').text
  end

  private

  def conf(text, **options)
    PuppetX::Pupca::Conf.new(text, **options)
  end

  def puppet_reads(text, section, names)
    Puppet.settings.preferred_run_mode = section
    Puppet.settings.parse_config(text)
    names.to_h { |name| [name, Array(Puppet[name]).join(',')] }
  end
end
