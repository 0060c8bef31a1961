<?xml version="1.0" encoding="UTF-8"?>
<!-- Keeps a node on this host: UDP on the loopback address, with neither multicast nor shared memory. -->
<dds xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <profiles>
    <transport_descriptors>
      <transport_descriptor>
        <transport_id>simreal_loopback</transport_id>
        <type>UDPv4</type>
        <!-- The usual size holds 40 ms of a humanoid's messages. Linux caps it at net.core.rmem_max. -->
        <receiveBufferSize>4194304</receiveBufferSize>
        <!-- How many participants of this host a node greets. -->
        <maxInitialPeersRange>48</maxInitialPeersRange>
        <interfaceWhiteList><address>127.0.0.1</address></interfaceWhiteList>
      </transport_descriptor>
    </transport_descriptors>
    <participant profile_name="simreal_host" is_default_profile="true">
      <rtps>
        <useBuiltinTransports>false</useBuiltinTransports>
        <userTransports><transport_id>simreal_loopback</transport_id></userTransports>
        <builtin>
          <!-- A new node often finds another only at that one's next greeting, by default 3 s away.
               Greetings are frequent while a run starts, and then sparing: each is 48 packets. -->
          <discovery_config>
            <leaseAnnouncement><sec>1</sec><nanosec>0</nanosec></leaseAnnouncement>
            <initialAnnouncements>
              <count>50</count>
              <period><sec>0</sec><nanosec>200000000</nanosec></period>
            </initialAnnouncements>
          </discovery_config>
          <!-- Naming a unicast address here drops the default multicast one. -->
          <metatrafficUnicastLocatorList>
            <locator><udpv4><address>127.0.0.1</address></udpv4></locator>
          </metatrafficUnicastLocatorList>
          <initialPeersList>
            <locator><udpv4><address>127.0.0.1</address></udpv4></locator>
          </initialPeersList>
        </builtin>
      </rtps>
    </participant>
  </profiles>
</dds>
