<!-- A bulk load of three parts. -->
<DEKafkaMessage>
  <Header>
    <BatchId>1</BatchId>
    <ThreadId>1</ThreadId>
    <MessageUniqueId>1-1-1</MessageUniqueId>
    <MessageType>WholeBatch</MessageType>
    <DETransmissionType>Batch</DETransmissionType>
    <TransformationId>3f6c1b9e-52d4-4c7a-9e10-7b2a8d4f6c01</TransformationId>
    <ProviderId>3F6C1B9E-52D4-4C7A-9E10-7B2A8D4F6C01[depot]</ProviderId>
    <MessageFormatVersion>1.0</MessageFormatVersion>
  </Header>
  <BatchUnits>
    <BatchUnit>
      <MessageUnits>
        <MessageUnit>
          <SourceOperation>Insert</SourceOperation>
          <TargetOperation>Insert</TargetOperation>
          <OrderInBatchUnit>0</OrderInBatchUnit>
          <SchemaName>DEPOT</SchemaName>
          <ClassifierName>PART</ClassifierName>
          <KeysOfTarget><KeyOfTarget>PART_NO</KeyOfTarget></KeysOfTarget>
          <SchemaLastModifiedDate>2026-01-05T08:00:00.000</SchemaLastModifiedDate>
          <Schema />
          <MessagePayload>
            <BeforeImage />
            <AfterImage>{"PART_NO":"B-100","NAME":"Hex bolt","PRICE":0.35,"ON_HAND":500}</AfterImage>
          </MessagePayload>
        </MessageUnit>
        <MessageUnit>
          <SourceOperation>Insert</SourceOperation>
          <TargetOperation>Insert</TargetOperation>
          <OrderInBatchUnit>0</OrderInBatchUnit>
          <SchemaName>DEPOT</SchemaName>
          <ClassifierName>PART</ClassifierName>
          <KeysOfTarget><KeyOfTarget>PART_NO</KeyOfTarget></KeysOfTarget>
          <SchemaLastModifiedDate>2026-01-05T08:00:00.000</SchemaLastModifiedDate>
          <Schema />
          <MessagePayload>
            <BeforeImage />
            <AfterImage>{"PART_NO":"G-220","NAME":"Spur gear","PRICE":12.75,"ON_HAND":40}</AfterImage>
          </MessagePayload>
        </MessageUnit>
        <MessageUnit>
          <SourceOperation>Insert</SourceOperation>
          <TargetOperation>Insert</TargetOperation>
          <OrderInBatchUnit>0</OrderInBatchUnit>
          <SchemaName>DEPOT</SchemaName>
          <ClassifierName>PART</ClassifierName>
          <KeysOfTarget><KeyOfTarget>PART_NO</KeyOfTarget></KeysOfTarget>
          <SchemaLastModifiedDate>2026-01-05T08:00:00.000</SchemaLastModifiedDate>
          <Schema />
          <MessagePayload>
            <BeforeImage />
            <AfterImage>{"PART_NO":"W-015","NAME":"Washer","PRICE":0.05,"ON_HAND":0}</AfterImage>
          </MessagePayload>
        </MessageUnit>
      </MessageUnits>
    </BatchUnit>
  </BatchUnits>
</DEKafkaMessage>
<!-- Two transactions: eight gears are shipped, then the washer is withdrawn. -->
<DEKafkaMessage>
  <Header>
    <BatchId>2</BatchId>
    <ThreadId>0</ThreadId>
    <MessageUniqueId>2-0-1</MessageUniqueId>
    <MessageType>WholeBatch</MessageType>
    <DETransmissionType>Batch</DETransmissionType>
    <TransformationId>3f6c1b9e-52d4-4c7a-9e10-7b2a8d4f6c01</TransformationId>
    <ProviderId>3F6C1B9E-52D4-4C7A-9E10-7B2A8D4F6C01[depot]</ProviderId>
    <MessageFormatVersion>1.0</MessageFormatVersion>
  </Header>
  <BatchUnits>
    <BatchUnit>
      <SourceTransactionId>7001</SourceTransactionId>
      <MessageUnits>
        <MessageUnit>
          <SourceOperation>Insert</SourceOperation>
          <TargetOperation>Insert</TargetOperation>
          <OrderInBatchUnit>0</OrderInBatchUnit>
          <SchemaName>DEPOT</SchemaName>
          <ClassifierName>SHIPMENT</ClassifierName>
          <KeysOfTarget><KeyOfTarget>SHIPMENT_NO</KeyOfTarget></KeysOfTarget>
          <SchemaLastModifiedDate>2026-01-05T08:00:00.000</SchemaLastModifiedDate>
          <Schema />
          <MessagePayload>
            <BeforeImage />
            <AfterImage>{"SHIPMENT_NO":"1","PART_NO":"G-220","QUANTITY":"8","SHIPPED":"2026-03-09"}</AfterImage>
          </MessagePayload>
        </MessageUnit>
        <MessageUnit>
          <SourceOperation>Update</SourceOperation>
          <TargetOperation>Update</TargetOperation>
          <OrderInBatchUnit>0</OrderInBatchUnit>
          <SchemaName>DEPOT</SchemaName>
          <ClassifierName>PART</ClassifierName>
          <KeysOfTarget><KeyOfTarget>PART_NO</KeyOfTarget></KeysOfTarget>
          <SchemaLastModifiedDate>2026-01-05T08:00:00.000</SchemaLastModifiedDate>
          <Schema />
          <MessagePayload>
            <BeforeImage>{"PART_NO":"G-220"}</BeforeImage>
            <AfterImage>{"ON_HAND":"32"}</AfterImage>
          </MessagePayload>
        </MessageUnit>
      </MessageUnits>
    </BatchUnit>
    <BatchUnit>
      <SourceTransactionId>7002</SourceTransactionId>
      <MessageUnits>
        <MessageUnit>
          <SourceOperation>Delete</SourceOperation>
          <TargetOperation>Delete</TargetOperation>
          <OrderInBatchUnit>0</OrderInBatchUnit>
          <SchemaName>DEPOT</SchemaName>
          <ClassifierName>PART</ClassifierName>
          <KeysOfTarget><KeyOfTarget>PART_NO</KeyOfTarget></KeysOfTarget>
          <SchemaLastModifiedDate>2026-01-05T08:00:00.000</SchemaLastModifiedDate>
          <Schema />
          <MessagePayload>
            <BeforeImage>{"PART_NO":"W-015"}</BeforeImage>
            <AfterImage />
          </MessagePayload>
        </MessageUnit>
      </MessageUnits>
    </BatchUnit>
  </BatchUnits>
</DEKafkaMessage>
