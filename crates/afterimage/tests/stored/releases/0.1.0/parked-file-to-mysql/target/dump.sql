CREATE TABLE `afterimage_checkpoint` (
  `pipeline` varchar(64) NOT NULL,
  `entry` varchar(700) NOT NULL,
  `value` longtext NOT NULL,
  PRIMARY KEY (`pipeline`,`entry`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=@BINARY_COLLATION@ COMMENT='Made by the afterimage pipeline @NAME@';
INSERT INTO afterimage_checkpoint VALUES ('@NAME@', 'database.epoch', '1798276773529917');
INSERT INTO afterimage_checkpoint VALUES ('@NAME@', 'database.made ["","checking"]', '{"schema":"","table":"checking"}');
INSERT INTO afterimage_checkpoint VALUES ('@NAME@', 'database.made ["","savings"]', '{"schema":"","table":"savings"}');
INSERT INTO afterimage_checkpoint VALUES ('@NAME@', 'database.table ["","checking"]', '["","checking","","checking"]');
INSERT INTO afterimage_checkpoint VALUES ('@NAME@', 'database.table ["","journal"]', '["","journal","","journal"]');
INSERT INTO afterimage_checkpoint VALUES ('@NAME@', 'database.table ["","savings"]', '["","savings","","savings"]');
INSERT INTO afterimage_checkpoint VALUES ('@NAME@', 'file/787a233356365f7322c1ab0debf44374/0', '{"length":2852,"hash":"787a233356365f7322c1ab0debf44374"}');
INSERT INTO afterimage_checkpoint VALUES ('@NAME@', 'file/787a233356365f7322c1ab0debf44374/1', '{"length":4769,"hash":"0421255415c5ff20d194124a522f5a0c"}');
INSERT INTO afterimage_checkpoint VALUES ('@NAME@', 'file/787a233356365f7322c1ab0debf44374/2', '{"length":6689,"hash":"9e037913266a656bbdffbba606c2eab0"}');
INSERT INTO afterimage_checkpoint VALUES ('@NAME@', 'joined/files', 'true');
INSERT INTO afterimage_checkpoint VALUES ('@NAME@', 'parked', '2');
INSERT INTO afterimage_checkpoint VALUES ('@NAME@', 'pipeline', '{"format":1,"id":"f4c7f6ed-bc43-4429-87f6-dfc8c80aa321","source":"files","target":""}');
INSERT INTO afterimage_checkpoint VALUES ('@NAME@', 'run', '37542e55-509e-4e56-bdcd-949035872205');
CREATE TABLE `afterimage_parked` (
  `pipeline` varchar(64) NOT NULL,
  `entry` varchar(700) NOT NULL,
  `value` longtext NOT NULL,
  PRIMARY KEY (`pipeline`,`entry`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=@BINARY_COLLATION@ COMMENT='Made by the afterimage pipeline @NAME@';
INSERT INTO afterimage_parked VALUES ('@NAME@', '000000000000/00000000', 'in use');
INSERT INTO afterimage_parked VALUES ('@NAME@', '000000000001/00000000', '{"parked":{"number":1,"parked_at":"2026-12-26T09:19:32.924538519Z","subject":"transaction","transaction_id":"9","reason":"journal: CONSTRAINT `picky` failed for `@TARGET@`.`journal` (4025)","fix":"mend the target\'s rows or relax its constraint, then run again"}}
{"transaction":{"id":"9","committed_at":null,"bulk":false,"origin":null}}
{"table":{"name":{"schema":"","table":"checking"},"columns":[{"name":"id","ty":"big_int","nullable":false,"postgres_type":null},{"name":"cents","ty":"big_int","nullable":true,"postgres_type":null},{"name":"transfer","ty":"big_int","nullable":true,"postgres_type":null},{"name":"memo","ty":{"text":null},"nullable":true,"postgres_type":null}],"key":[0],"defined_at":"2026-12-26T09:19:30.495Z"}}
{"change":{"schema":"","table":"checking","operation":"update","before":{"id":"0"},"after":{"cents":"12499898","memo":"mm","transfer":"2"},"whole_row":false}}
{"table":{"name":{"schema":"","table":"journal"},"columns":[{"name":"transfer","ty":"big_int","nullable":true,"postgres_type":null},{"name":"cents","ty":"big_int","nullable":true,"postgres_type":null},{"name":"note","ty":{"text":null},"nullable":true,"postgres_type":null}],"key":[],"defined_at":"2026-12-26T09:19:30.504Z"}}
{"change":{"schema":"","table":"journal","operation":"insert","before":{},"after":{"cents":"102","note":"refused","transfer":"2"},"whole_row":true}}
{"table":{"name":{"schema":"","table":"savings"},"columns":[{"name":"id","ty":"big_int","nullable":false,"postgres_type":null},{"name":"cents","ty":"big_int","nullable":true,"postgres_type":null},{"name":"transfer","ty":"big_int","nullable":true,"postgres_type":null},{"name":"memo","ty":{"text":null},"nullable":true,"postgres_type":null}],"key":[0],"defined_at":"2026-12-26T09:19:30.504Z"}}
{"change":{"schema":"","table":"savings","operation":"update","before":{"id":"0"},"after":{"cents":"12500203","memo":"mm","transfer":"2"},"whole_row":false}}
');
INSERT INTO afterimage_parked VALUES ('@NAME@', '000000000002/00000000', '{"parked":{"number":2,"parked_at":"2026-12-26T09:19:33.543143247Z","subject":"message","transaction_id":null,"reason":"@FOLDER@/source/messages.xml, line 3: journal: column note: \\"refused\\" is not a valid date","fix":"correct the value, or the column\'s definition in the --schema file"}}
{"message":{"place":"@FOLDER@/source/messages.xml, line 3","key":null,"headers":[],"body":"<DEKafkaMessage><Header><BatchId>3</BatchId><ThreadId>0</ThreadId><MessageUniqueId>3-0-1</MessageUniqueId><MessageType>WholeBatch</MessageType><DETransmissionType>Batch</DETransmissionType><TransformationId>448806db-4d31-4b29-b81b-3e0a601f1416</TransformationId><ProviderId>448806DB-4D31-4B29-B81B-3E0A601F1416[afterimage]</ProviderId><MessageFormatVersion>1.0</MessageFormatVersion></Header><BatchUnits><BatchUnit><SourceTransactionId>14</SourceTransactionId><MessageUnits><MessageUnit><SourceOperation>Update</SourceOperation><TargetOperation>Update</TargetOperation><OrderInBatchUnit>0</OrderInBatchUnit><SchemaName /><ClassifierName>checking</ClassifierName><KeysOfTarget><KeyOfTarget>id</KeyOfTarget></KeysOfTarget><SchemaLastModifiedDate>2026-12-26T09:19:30.495</SchemaLastModifiedDate><Schema /><MessagePayload><BeforeImage>{\\"id\\":\\"1\\"}</BeforeImage><AfterImage>{\\"cents\\":\\"12499796\\",\\"transfer\\":\\"3\\",\\"memo\\":\\"mmm\\"}</AfterImage></MessagePayload></MessageUnit><MessageUnit><SourceOperation>Insert</SourceOperation><TargetOperation>Insert</TargetOperation><OrderInBatchUnit>0</OrderInBatchUnit><SchemaName /><ClassifierName>journal</ClassifierName><KeysOfTarget /><SchemaLastModifiedDate>2026-12-26T09:19:30.504</SchemaLastModifiedDate><Schema /><MessagePayload><BeforeImage /><AfterImage>{\\"transfer\\":\\"3\\",\\"cents\\":\\"103\\",\\"note\\":\\"refused\\"}</AfterImage></MessagePayload></MessageUnit><MessageUnit><SourceOperation>Update</SourceOperation><TargetOperation>Update</TargetOperation><OrderInBatchUnit>0</OrderInBatchUnit><SchemaName /><ClassifierName>savings</ClassifierName><KeysOfTarget><KeyOfTarget>id</KeyOfTarget></KeysOfTarget><SchemaLastModifiedDate>2026-12-26T09:19:30.504</SchemaLastModifiedDate><Schema /><MessagePayload><BeforeImage>{\\"id\\":\\"0\\"}</BeforeImage><AfterImage>{\\"cents\\":\\"12500306\\",\\"transfer\\":\\"3\\",\\"memo\\":\\"mmm\\"}</AfterImage></MessagePayload></MessageUnit></MessageUnits></BatchUnit></BatchUnits></DEKafkaMessage>"}}
');
CREATE TABLE `checking` (
  `id` bigint(20) NOT NULL,
  `cents` bigint(20) DEFAULT NULL,
  `transfer` bigint(20) DEFAULT NULL,
  `memo` longtext DEFAULT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=@BINARY_COLLATION@ COMMENT='Made by the afterimage pipeline @NAME@';
INSERT INTO checking VALUES ('0', '12500000', '0', '');
INSERT INTO checking VALUES ('1', '12499899', '1', 'm');
CREATE TABLE `journal` (
  `transfer` bigint(20) DEFAULT NULL,
  `cents` bigint(20) DEFAULT NULL,
  `note` longtext DEFAULT NULL,
  `rowid` bigint(20) NOT NULL AUTO_INCREMENT,
  KEY `rowid` (`rowid`)
) ENGINE=InnoDB AUTO_INCREMENT=2 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO journal VALUES ('1', '101', NULL, '1');
CREATE TABLE `savings` (
  `id` bigint(20) NOT NULL,
  `cents` bigint(20) DEFAULT NULL,
  `transfer` bigint(20) DEFAULT NULL,
  `memo` longtext DEFAULT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=@BINARY_COLLATION@ COMMENT='Made by the afterimage pipeline @NAME@';
INSERT INTO savings VALUES ('0', '12500101', '1', 'm');
INSERT INTO savings VALUES ('1', '12500000', '0', '');
