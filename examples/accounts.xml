<!-- A bulk load of two accounts, as a mainframe spells them. -->
<DEKafkaMessage>
  <Header>
    <BatchId>1</BatchId>
    <ThreadId>1</ThreadId>
    <MessageUniqueId>1-1-1</MessageUniqueId>
    <MessageType>WholeBatch</MessageType>
    <DETransmissionType>Batch</DETransmissionType>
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
          <ClassifierName>ACCOUNT</ClassifierName>
          <KeysOfTarget><KeyOfTarget>ACCOUNT_NO</KeyOfTarget></KeysOfTarget>
          <SchemaLastModifiedDate>2026-01-05T08:00:00.000</SchemaLastModifiedDate>
          <Schema />
          <MessagePayload>
            <BeforeImage />
            <AfterImage>{"ACCOUNT_NO":"1","NAME":"NORTH YARD  ","DUE_AMT":"0012550-","OPEN_DATE":"01JAN65"}</AfterImage>
          </MessagePayload>
        </MessageUnit>
        <MessageUnit>
          <SourceOperation>Insert</SourceOperation>
          <TargetOperation>Insert</TargetOperation>
          <OrderInBatchUnit>0</OrderInBatchUnit>
          <SchemaName>DEPOT</SchemaName>
          <ClassifierName>ACCOUNT</ClassifierName>
          <KeysOfTarget><KeyOfTarget>ACCOUNT_NO</KeyOfTarget></KeysOfTarget>
          <SchemaLastModifiedDate>2026-01-05T08:00:00.000</SchemaLastModifiedDate>
          <Schema />
          <MessagePayload>
            <BeforeImage />
            <AfterImage>{"ACCOUNT_NO":"2","NAME":"            ","DUE_AMT":"0000000","OPEN_DATE":"0000000"}</AfterImage>
          </MessagePayload>
        </MessageUnit>
      </MessageUnits>
    </BatchUnit>
  </BatchUnits>
</DEKafkaMessage>
<!-- A new account, with a day that does not exist. -->
<DEKafkaMessage>
  <Header>
    <BatchId>2</BatchId>
    <ThreadId>0</ThreadId>
    <MessageUniqueId>2-0-1</MessageUniqueId>
    <MessageType>WholeBatch</MessageType>
    <DETransmissionType>Batch</DETransmissionType>
    <MessageFormatVersion>1.0</MessageFormatVersion>
  </Header>
  <BatchUnits>
    <BatchUnit>
      <SourceTransactionId>8001</SourceTransactionId>
      <MessageUnits>
        <MessageUnit>
          <SourceOperation>Insert</SourceOperation>
          <TargetOperation>Insert</TargetOperation>
          <OrderInBatchUnit>0</OrderInBatchUnit>
          <SchemaName>DEPOT</SchemaName>
          <ClassifierName>ACCOUNT</ClassifierName>
          <KeysOfTarget><KeyOfTarget>ACCOUNT_NO</KeyOfTarget></KeysOfTarget>
          <SchemaLastModifiedDate>2026-01-05T08:00:00.000</SchemaLastModifiedDate>
          <Schema />
          <MessagePayload>
            <BeforeImage />
            <AfterImage>{"ACCOUNT_NO":"3","NAME":"HARBOUR     ","DUE_AMT":"0000999","OPEN_DATE":"31FEB18"}</AfterImage>
          </MessagePayload>
        </MessageUnit>
      </MessageUnits>
    </BatchUnit>
  </BatchUnits>
</DEKafkaMessage>
<!-- A payment. -->
<DEKafkaMessage>
  <Header>
    <BatchId>3</BatchId>
    <ThreadId>0</ThreadId>
    <MessageUniqueId>3-0-1</MessageUniqueId>
    <MessageType>WholeBatch</MessageType>
    <DETransmissionType>Batch</DETransmissionType>
    <MessageFormatVersion>1.0</MessageFormatVersion>
  </Header>
  <BatchUnits>
    <BatchUnit>
      <SourceTransactionId>8002</SourceTransactionId>
      <MessageUnits>
        <MessageUnit>
          <SourceOperation>Update</SourceOperation>
          <TargetOperation>Update</TargetOperation>
          <OrderInBatchUnit>0</OrderInBatchUnit>
          <SchemaName>DEPOT</SchemaName>
          <ClassifierName>ACCOUNT</ClassifierName>
          <KeysOfTarget><KeyOfTarget>ACCOUNT_NO</KeyOfTarget></KeysOfTarget>
          <SchemaLastModifiedDate>2026-01-05T08:00:00.000</SchemaLastModifiedDate>
          <Schema />
          <MessagePayload>
            <BeforeImage>{"ACCOUNT_NO":"2"}</BeforeImage>
            <AfterImage>{"DUE_AMT":"0004000"}</AfterImage>
          </MessagePayload>
        </MessageUnit>
      </MessageUnits>
    </BatchUnit>
  </BatchUnits>
</DEKafkaMessage>
